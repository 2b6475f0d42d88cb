"""Changing a PR's base: to the trunk without voiding its approvals, and back again."""

from collections.abc import Iterable

from stacktool.context import Context
from stacktool.gate.approved_diff import records_due
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git import objects
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import Review
from stacktool.plan import steps
from stacktool.plan.apply import Step


def retarget_to_trunk(context: Context, stack: StackVerdict, verdict: PullVerdict) -> list[Step]:
    """For a stacked PR that GitHub is to merge."""
    reviews = verdict.feedback.reviews if verdict.feedback else ()
    return _retarget(context, stack, verdict.pull, verdict.remote_change.base_tip, reviews)


def retarget_child(
    context: Context, stack: StackVerdict, child: PullRequest, base_tip: str
) -> list[Step]:
    """For a PR whose base branch is about to be deleted."""
    feedback = context.github.feedback(stack.repository.id, {child.number: child.head_oid})
    if not objects.present(context.clone, [child.head_oid]):
        context.transport.fetch([child.head_oid])
    return _retarget(context, stack, child, base_tip, feedback[child.number].reviews)


def restore_base(verdict: PullVerdict) -> list[Step]:
    """Point a PR that `land` retargeted back at its own base, since `submit` updates no other."""
    change, pull = verdict.remote_change, verdict.pull
    if not (change.branches and change.branches.base and change.preparers):
        return []
    is_retargeted = pull.is_open and not pull.is_stacked
    return [steps.Retarget(pull, change.branches.slot.base)] if is_retargeted else []


def _retarget(
    context: Context,
    stack: StackVerdict,
    pull: PullRequest,
    base_tip: str | None,
    reviews: Iterable[Review],
) -> list[Step]:
    records = records_due(context, stack.repository, pull, base_tip, reviews) if base_tip else ()
    recording: list[Step] = [steps.PostStatuses(records)] if records else []
    return [*recording, steps.Retarget(pull, stack.trunk.name)]
