"""Finding the team's Phabricator. As with all policy, the trunk's files decide."""

import json
from typing import TYPE_CHECKING

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.errors import ConfigError
from stacktool.git import objects
from stacktool.model.settings.config import Config

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator

_ARC_CONFIG = ".arcconfig"
_URL_KEYS = ("phabricator.uri", "conduit_uri")


def find_phabricator(context: Context, trunk: Trunk, config: Config) -> "Phabricator":
    return context.connect_phabricator(config.phabricator_url or _arc_url(context, trunk))


def is_configured(context: Context, trunk: Trunk, config: Config) -> bool:
    """Ids alone do not say so: they may come from a Phabricator that only an importer can reach."""
    return bool(config.uses_phabricator or config.phabricator_url or _arc_url(context, trunk))


def _arc_url(context: Context, trunk: Trunk) -> str | None:
    if (raw := objects.read_file(context.clone, trunk.tip, _ARC_CONFIG)) is None:
        return None
    try:
        url = next(filter(None, map(json.loads(raw).get, _URL_KEYS)), None)
    except (ValueError, AttributeError, RecursionError):
        raise ConfigError(
            f"{_ARC_CONFIG} on {trunk.name} is not a JSON object.", "Correct it on that branch."
        ) from None
    return None if url is None else str(url)
