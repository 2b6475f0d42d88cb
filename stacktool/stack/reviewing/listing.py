"""`list`: all my open stacks, whether or not this clone has them."""

from dataclasses import dataclass

from stacktool.git import branches
from stacktool.model.activity import Verdict, is_same_user
from stacktool.model.pull import PullRequest
from stacktool.repo.context import Context
from stacktool.repo.dossiers import Dossier
from stacktool.repo.journal import Journal
from stacktool.stack.reviewing.desk import Desk
from stacktool.stack.reviewing.grouping import into_stacks


@dataclass(frozen=True)
class Listed:
    pull: PullRequest
    head: str
    review: str  # as in `status`
    reviewers: tuple[str, ...]  # who made it so


@dataclass(frozen=True)
class OpenStack:
    trunk: str
    branch: str | None  # the local branch from which it was last submitted
    is_current: bool
    changes: tuple[Listed, ...]  # bottom first


def open_stacks(context: Context) -> list[OpenStack]:
    with Desk(context) as desk:
        context.progress.working("Looking for your pull requests")
        repo, me = desk.repository.id, desk.repository.viewer
        found = context.github.reviewing.search_open(repo, [f"author:{me}"]).activities
        mine = desk.dossiers([each for each in found if is_same_user(each.pull.author, me)])
        local = branches.tips_under(context.clone, "refs/heads/")
        submitted = {
            number: branch
            for ref, numbers in Journal(context).stacks.items()
            for number in numbers
            if (branch := ref.removeprefix("refs/heads/")) in local
        }
        here, stacks = context.clone.head_ref(), []
        for stack in into_stacks(mine):
            top, bottom = stack[-1].pull, stack[0]
            branch = submitted.get(top.number, top.head if top.head in local else None)
            trunk = bottom.trunk.name if bottom.pull.slot else bottom.pull.base
            changes = tuple(Listed(each.pull, each.head, *_review(desk, each)) for each in stack)
            stacks.append(OpenStack(trunk, branch, here == f"refs/heads/{branch}", changes))
        return stacks


def _review(desk: Desk, dossier: Dossier) -> tuple[str, tuple[str, ...]]:
    names: dict[str, list[str]] = {"changes-requested": [], "approved": [], "approved-earlier": []}
    for each in dossier.activity.opinions:
        if each.by_writer and each.verdict is not Verdict.DISMISSED:
            is_earlier = each.verdict is Verdict.APPROVED and (
                each.predates_base_move or desk.has_changed_since(dossier, each.commit)
            )
            state = "approved-earlier" if is_earlier else each.verdict.value
            names[state].append(each.author or "a deleted user")
    return next(((state, tuple(who)) for state, who in names.items() if who), ("none", ()))
