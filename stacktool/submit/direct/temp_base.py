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
from stacktool.submit.direct.stack_comment import list_comments
from stacktool.submit.new_version import NewVersion
from stacktool.submit.selection import Selection


def protect_other_pulls(
    context: Context, selection: Selection, ancestry: Ancestry, versions: Sequence[NewVersion]
) -> list[Step]:
    """Move to a temporary base each unsubmitted PR whose base is about to contain its head."""
    existing, repo = selection.stack.ancestry.parents.keys(), selection.stack.repository.id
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
            planned += _move_to_temp_base(pull, loader.tips[pull.slot.base], start)
        else:
            planned.append(steps.Retarget(pull, selection.stack.local.trunk.name))
    return planned


def plan_conversion_to_classic(context: Context, selection: Selection) -> list[Step]:
    """Make direct PRs classic ones. `next` goes last, since it says that they are not yet."""
    planned, comments, deletions = list[Step](), [], []
    for change in selection.to_update if selection.layout is Layout.CLASSIC else ():
        pull, branches = change.pull, change.branches
        if not (pull and branches and change.layout is Layout.DIRECT):
            continue
        if not pull.is_stacked:
            start = branches.merge_base or selection.stack.local.fork_point
            assert start
            planned += _move_to_temp_base(
                pull, branches.base.oid if branches.base else None, start.oid
            )
        comments += [(pull, comment) for comment in list_comments(context, selection, change)]
        if branches.next:
            deletions.append((RefUpdate(branches.slot.next, branches.next.oid, None),))
    planned += [steps.WriteComments(deleted=tuple(comments))] if comments else []
    return [*planned, *([steps.Push(tuple(deletions))] if deletions else [])]


def _move_to_temp_base(pull: PullRequest, tip: str | None, start: str) -> list[Step]:
    """`start` is where the PR's diff starts, so that it goes on showing the same diff."""
    assert pull.slot
    push = steps.Push(((RefUpdate(pull.slot.base, tip, start),),))
    return [*([] if tip == start else [push]), steps.Retarget(pull, pull.slot.base)]
