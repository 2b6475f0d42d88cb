"""How far the review of revisions has got."""

from collections.abc import Collection

from stacktool.model.config import Config
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.phabricator_server import find_phabricator


def review_states(
    context: Context, trunk: Trunk, config: Config, ids: Collection[str]
) -> dict[str, str]:
    """Like {"D12": "needs-review"}. An id that Phabricator does not know is absent."""
    if not ids:
        return {}
    found = find_phabricator(context, trunk, config).revisions(ids)
    return {revision.id: revision.status for revision in found.values()}
