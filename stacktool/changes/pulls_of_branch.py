"""Which ordinary PRs belong to the current branch."""

from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.git.clone import Head
from stacktool.git.reflogs import held_beyond
from stacktool.github.pull_loader import PullKey, PullLoader
from stacktool.model.pulls.layout import Slot, branch_user
from stacktool.model.pulls.pull import PullRequest
from stacktool.state.seen import SeenVersions


def own_pulls(
    context: Context, loader: PullLoader, head: Head, trunk: Trunk, *, open_only: bool = False
) -> list[PullRequest]:
    """Open ones first, and among those the user's.

    A name alone proves nothing, since anyone's fork can have it. So a colleague's PR counts only
    if the branch has held some of its work, however the PR has moved on since.
    """
    if head.branch is None or Slot.of_branch(head.branch):
        return []
    loader.ask(heads=[head.branch])
    viewer = branch_user(loader.repository.viewer).lower()
    # Work that sits on a local trunk has nothing to do with a PR from the real one.
    is_trunk = head.branch in (trunk.name, loader.repository.default_branch)
    named = [pull for pull in loader.from_branch[head.branch] if pull.from_fork or not is_trunk]
    named = [pull for pull in named if pull.is_open or not open_only]
    own = [pull for pull in named if (pull.author or "").lower() == viewer]
    others = [pull for pull in named if pull.is_open and pull not in own and not is_trunk]
    if others:
        held = held_beyond(context.clone, head, trunk.tip)
        shown = SeenVersions(context).numbers_at(held)
        own += [p for p in others if p.number in shown or held & {p.head_oid, p.first_oid}]
    loader.ask([PullKey(match.number) for match in own])
    pulls = filter(None, (loader.pulls[match.number] for match in own))
    return sorted(pulls, key=lambda pull: not pull.is_open)
