"""Noticing that a PR landed or was closed while a submit pushed to it.

GitHub accepts a push to the branches of a closed PR, and `land` moves the trunk before it closes
one. So only a read after the push can tell, and that read must include the trunk.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from stacktool.context import Context
from stacktool.errors import ConflictError
from stacktool.github.pull_loader import PullKey, PullLoader
from stacktool.model.pulls.pull import PullRequest

if TYPE_CHECKING:
    from stacktool.changes.landed.state import LandState


def reread_if_changed(
    context: Context, before: PullLoader, numbers: Collection[int], trunk: str
) -> PullLoader | None:
    """A fresh loader if one of these PRs is no longer open, or the trunk has moved."""
    if not numbers or context.dry_run or not before.is_outdated(numbers, trunk):
        return None
    now = context.github.loader(before.repository.id)
    now.ask([PullKey(number) for number in numbers], branches=[trunk])
    return now


def check_update_arrived(
    pull: PullRequest, trunk: str, land_state: "LandState | None", if_closed: str
) -> None:
    """`if_closed` says how to go on if the PR was closed without landing."""
    if land_state and not land_state.is_current:
        raise ConflictError(
            f"#{pull.number} landed on {trunk} as {land_state.commit.short} while this submit was "
            "pushing, without your update. Your branch still has the update.",
            "Run `stacktool rebase`, which keeps what did not land, then submit again.",
        )
    if not (land_state or pull.is_open):
        raise ConflictError(
            f"#{pull.number} was {pull.state} while this submit was pushing, "
            "so your update is in no open PR. Your branch still has the update.",
            if_closed,
        )
