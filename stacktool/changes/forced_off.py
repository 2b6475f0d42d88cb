"""Commits beneath a stack that a force push removed from the trunk, perhaps to hide a secret."""

from collections.abc import Collection, Sequence
from itertools import dropwhile

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import history, reflogs
from stacktool.git.writer import is_by_user
from stacktool.model.commits.commit import Commit
from stacktool.model.words import listed
from stacktool.state.files import read_state, write_state

_KEPT_FILE = "forced-off.json"
_MOST_KEPT = 2000


def find_forced_off(context: Context, trunk: Trunk, commits: Sequence[Commit]) -> list[Commit]:
    """Those of a stack's commits that the trunk's remote-tracking branch has, or once had."""
    # A submitted commit may have been pushed to the trunk by mistake, and still be in review.
    if not commits or any(each.change_trailer for each in commits[0].message.tracking_groups):
        return []
    tips = reflogs.past_tips(context.clone, context.tracking_ref(trunk.name))
    own = history.walk(context.clone, [commits[-1].oid], [trunk.tip, *tips], len(commits)).parents
    removed = [commit for commit in commits if commit.oid not in own]
    kept = _read_kept(context) if removed else []
    return list(dropwhile(lambda commit: commit.oid in kept, removed))


def check_none_is_forced_off(context: Context, trunk: Trunk, commits: Sequence[Commit]) -> None:
    """Refuse to treat other people's removed commits as part of the stack."""
    if len({commit.author_address for commit in commits}) < 2:
        return
    removed = find_forced_off(context, trunk, commits)
    if others := [commit.label for commit in removed if not is_by_user(context.clone, commit)]:
        raise RefusedError(
            f"A force push removed {listed(others, 3)} from {trunk.name}, "
            "and your commits still stand on that.",
            "Run `stacktool rebase`, which leaves it out.",
        )


def remember_kept(context: Context, oids: Collection[str]) -> None:
    """The user has made these commits part of a stack, so `rebase` need not ask again."""
    if oids:
        state = {"version": 1, "commits": [*_read_kept(context), *oids][-_MOST_KEPT:]}
        write_state(context.state_dir / _KEPT_FILE, state)


def _read_kept(context: Context) -> list[object]:
    kept = read_state(context.state_dir / _KEPT_FILE).get("commits")
    return kept if isinstance(kept, list) else []
