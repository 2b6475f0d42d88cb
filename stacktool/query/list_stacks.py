"""`list`: all my open stacks, whether or not this clone has them."""

from dataclasses import dataclass

from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.git import branches
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import ReviewVerdict, is_same_user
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
                ListedPull(each.pull, each.head.oid, *_review(reader, each)) for each in stack
            )
            stacks.append(OpenStack(trunk, branch, here == f"refs/heads/{branch}", changes))
        return stacks


def _review(reader: PullReader, remote: RemoteChange) -> tuple[str, tuple[str, ...]]:
    names: dict[str, list[str]] = {"changes-requested": [], "approved": [], "approved-earlier": []}
    for each in remote.pull.timeline.opinions:
        if each.by_writer and each.verdict is not ReviewVerdict.DISMISSED:
            is_earlier = each.verdict is ReviewVerdict.APPROVED and (
                each.base_moves or reader.has_changed_since(remote, each.commit)
            )
            state = "approved-earlier" if is_earlier else each.verdict.value
            names[state].append(each.author or "a deleted user")
    return next(((state, tuple(who)) for state, who in names.items() if who), ("none", ()))
