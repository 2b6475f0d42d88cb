"""The review states of revisions in Phabricator."""

from collections.abc import Collection

from stacktool.changes.local_stack import Trunk
from stacktool.changes.phabricator_server import find_phabricator
from stacktool.context import Context
from stacktool.errors import StacktoolError
from stacktool.model.settings.config import Config


def review_states(
    context: Context, trunk: Trunk, config: Config, ids: Collection[str]
) -> dict[str, str]:
    """Like {"D12": "needs-review"}. An id that Phabricator does not know is absent."""
    if not ids:
        return {}
    found = find_phabricator(context, trunk, config).revisions(ids)
    return {revision.id: revision.status for revision in found.values()}


def states_or_note(
    context: Context, trunk: Trunk, config: Config, ids: Collection[str]
) -> tuple[dict[str, str], tuple[str, ...]]:
    if not config.uses_phabricator:
        return {}, ()

    try:
        return review_states(context, trunk, config, ids), ()
    except StacktoolError as error:
        return {}, (f"Phabricator's review states are missing. {error.message}",)
