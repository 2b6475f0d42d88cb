"""The comment that holds the stack list of a direct PR."""

from collections.abc import Sequence

from stacktool.changes.access import is_from_insider
from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.model.pulls.body import Body
from stacktool.model.pulls.layout import branch_user
from stacktool.model.pulls.pull import Comment
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.submit.selection import Selection


def list_comments(context: Context, selection: Selection, change: Change) -> list[Comment]:
    """The PR's stack comments by people we trust, with the one to keep first."""
    if (pull := change.pull) is None:
        return []
    named = change.branches.submitted.comment_id if change.branches else None
    authors = {pull.author, branch_user(selection.stack.repository.viewer)}
    found = [
        comment
        for comment in pull.comments
        if comment.number == named
        or (
            Body(comment.body, pull.number).is_only_a_list
            and (comment.author in authors or is_from_insider(context, comment))
        )
    ]
    return sorted(found, key=lambda comment: comment.number != named)


def plan_new_comments(context: Context, selection: Selection, numbers: Sequence[int]) -> list[Step]:
    """Posted before `orig` is pushed, since ghstack finds the comment by a trailer there."""
    added = tuple(
        (change.pull, Body("", change.pull.number).with_stack(numbers).text)
        for change in selection.to_update
        if change.pull and not list_comments(context, selection, change)
    )
    return [steps.WriteComments(added=added)] if added else []


def plan_comment_edits(
    context: Context, selection: Selection, changes: Sequence[Change], numbers: Sequence[int]
) -> list[Step]:
    edited, deleted = [], []
    for change in changes:
        if (pull := change.pull) and (found := list_comments(context, selection, change)):
            old = Body(found[0].body, pull.number)
            if (new := old.with_stack(numbers)) != old:
                edited.append((pull, found[0], new.text))
            deleted += [(pull, double) for double in found[1:]]
    step = steps.WriteComments(edited=tuple(edited), deleted=tuple(deleted))
    return [step] if edited or deleted else []
