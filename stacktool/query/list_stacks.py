"""`list`: all my open stacks, whether or not this clone has them."""

from collections.abc import Sequence
from dataclasses import dataclass

from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.gate.approvals import Reviews, ReviewState
from stacktool.git import branches
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import is_same_user
from stacktool.review.grouping import into_stacks
from stacktool.review.pull_reader import PullReader
from stacktool.state.journal import Journal


@dataclass(frozen=True)
class ListedPull:
    """One open PR, with the state of its review."""

    pull: PullRequest
    head: str
    review: str  # as in `status`
    reviewers: tuple[str, ...]  # who made it so


@dataclass(frozen=True)
class OpenStack:
    """One of the user's stacks of open PRs."""

    trunk: str
    branch: str | None  # the local branch from which it was last submitted
    is_current: bool
    changes: tuple[ListedPull, ...]  # bottom first


def open_stacks(context: Context) -> list[OpenStack]:
    with PullReader(context) as reader:
        context.progress.working("Looking for your pull requests")
        repo, me = reader.repository.id, reader.repository.viewer
        found = context.github.reviewing.search_open(repo, [f"author:{me}"]).pulls
        mine = reader.load([each for each in found if is_same_user(each.author, me)])
        states = _review_states(reader, mine)
        local = branches.tips_under(context.clone, "refs/heads/")
        submitted = {
            number: name
            for ref, numbers in Journal(context).stacks.items()
            for number in numbers
            if (name := ref.removeprefix("refs/heads/")) in local
        }
        here, stacks = context.clone.head_ref(), []
        for stack in into_stacks(mine, reader.repository.default_branch):
            top, bottom = stack[-1].pull, stack[0]
            branch = submitted.get(top.number, top.head if top.head in local else None)
            trunk = bottom.trunk.name
            changes = tuple(
                ListedPull(c.pull, c.head.oid, *states.get(c.number, ReviewState()).summary)
                for c in stack
            )
            stacks.append(OpenStack(trunk, branch, here == f"refs/heads/{branch}", changes))
        return stacks


def _review_states(reader: PullReader, changes: Sequence[RemoteChange]) -> dict[int, ReviewState]:
    """As the gate sees them. PRs that nobody has approved or rejected are left out."""
    context, repository = reader.context, reader.repository
    reviewed = [each for each in changes if each.pull.timeline.opinions]
    heads = {each.number: each.head.oid for each in reviewed}
    feedback = context.github.feedback(repository.id, heads) if heads else {}
    states: dict[int, ReviewState] = {}
    for trunk in {each.trunk for each in reviewed}:
        due = [(each, feedback[each.number]) for each in reviewed if each.trunk == trunk]
        reviews = Reviews(context, repository, trunk, reader.merger(due[0][0]))
        reviews.compare_all(due)
        states |= {each.number: reviews.review_state(each, said) for each, said in due}
    return states
