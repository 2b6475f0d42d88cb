"""Finding the team's Phabricator. As with all policy, the trunk's files decide."""

from typing import TYPE_CHECKING

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.git import objects
from stacktool.model.settings.config import Config
from stacktool.phabricator.arcconfig import ARC_CONFIG, arc_setting

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


def find_phabricator(context: Context, trunk: Trunk, config: Config) -> "Phabricator":
    return context.connect_phabricator(config.phabricator_url or _arc_url(context, trunk))


def is_configured(context: Context, trunk: Trunk, config: Config) -> bool:
    """Ids alone do not say so: they may come from a Phabricator that only an importer can reach."""
    return bool(config.uses_phabricator or config.phabricator_url or _arc_url(context, trunk))


def _arc_url(context: Context, trunk: Trunk) -> str | None:
    raw = objects.read_file(context.clone, trunk.tip, ARC_CONFIG)
    return arc_setting(raw, trunk.name, "phabricator.uri", "conduit_uri")
