"""Pointing a direct PR at a `base` branch of its own, where nothing can make it merged."""

from collections.abc import Sequence

from stacktool.context import Context
from stacktool.git import history
from stacktool.git.transport import RefUpdate
from stacktool.model.commits.commit import Ancestry
from stacktool.model.pulls.layout import Layout
from stacktool.model.pulls.pull import PullRequest
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.submit.commits import NewVersion
from stacktool.submit.direct.stack_comment import list_comments
from stacktool.submit.triage import Triage


def park_bystanders(
    context: Context, plan: Triage, ancestry: Ancestry, versions: Sequence[NewVersion]
) -> list[Step]:
    """PRs that are not being submitted, and whose base is about to contain their head."""
    existing, repo = plan.snapshot.ancestry.parents.keys(), plan.snapshot.repository.id
    gains: dict[str, tuple[str, set[str]]] = {}
    for version in versions:
        if version.head and (old := version.branches.head):
            gained = ancestry.ancestors(version.head_oid) - ancestry.ancestors(old.oid)
            if gained := gained & existing:
                gains[version.slot.head] = old.oid, gained
    submitted = {version.change.number for version in versions}
    users = context.github.open_pulls_using(repo, list(gains)) if gains else {}
    endangered = [
        (pull, tip)
        for branch, (tip, gained) in gains.items()
        for pull in users[branch]
        if pull.base == branch and pull.number not in submitted and pull.head_oid in gained
    ]
    loader, planned = context.github.loader(repo), list[Step]()
    for pull, tip in endangered:
        start = history.merge_base(context.clone, tip, pull.head_oid)
        if pull.slot and start:
            loader.ask(branches=[pull.slot.base])
            planned += _parking(pull, loader.tips[pull.slot.base], start)
        else:
            planned.append(steps.Retarget(pull, plan.snapshot.stack.trunk.name))
    return planned


def plan_leaving(context: Context, plan: Triage) -> list[Step]:
    """Make direct PRs classic ones. `next` goes last, since it says that they are not yet."""
    planned, comments, deletions = list[Step](), [], []
    for change in plan.to_update if plan.layout is Layout.CLASSIC else ():
        pull, branches = change.pull, change.branches
        if not (pull and branches and change.layout is Layout.DIRECT):
            continue
        if not pull.is_stacked:
            start = branches.merge_base or plan.snapshot.stack.fork_point
            assert start
            planned += _parking(pull, branches.base.oid if branches.base else None, start.oid)
        comments += [(pull, comment) for comment in list_comments(context, plan, change)]
        if branches.next:
            deletions.append((RefUpdate(branches.slot.next, branches.next.oid, None),))
    planned += [steps.WriteComments(deleted=tuple(comments))] if comments else []
    return [*planned, *([steps.Push(tuple(deletions))] if deletions else [])]


def _parking(pull: PullRequest, tip: str | None, start: str) -> list[Step]:
    """`start` is where its diff starts, so that it goes on showing the same."""
    assert pull.slot
    push = steps.Push(((RefUpdate(pull.slot.base, tip, start),),))
    return [*([] if tip == start else [push]), steps.Retarget(pull, pull.slot.base)]
