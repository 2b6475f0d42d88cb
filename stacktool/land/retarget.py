"""Pointing a PR at the trunk without voiding its approvals."""

from collections.abc import Iterable

from stacktool.context import Context
from stacktool.gate.approved_diff import records_due
from stacktool.gate.verdict import StackVerdict
from stacktool.git import objects
from stacktool.model.pulls.pull import PullRequest, Review
from stacktool.plan import steps
from stacktool.plan.apply import Step


def retargeting(
    context: Context,
    stack_verdict: StackVerdict,
    pull: PullRequest,
    base: str | None,
    reviews: Iterable[Review],
) -> list[Step]:
    """`base` is the tip of its present base."""
    records = records_due(context, stack_verdict.repository, pull, base, reviews) if base else ()
    recording: list[Step] = [steps.PostStatuses(records)] if records else []
    return [*recording, steps.Retarget(pull, stack_verdict.trunk.name)]


def adopting(
    context: Context, stack_verdict: StackVerdict, child: PullRequest, base: str
) -> list[Step]:
    """For a PR that stands on a branch which is about to be deleted."""
    feedback = context.github.feedback(stack_verdict.repository.id, {child.number: child.head_oid})
    if not objects.present(context.clone, [child.head_oid]):
        context.transport.fetch([child.head_oid])
    return retargeting(context, stack_verdict, child, base, feedback[child.number].reviews)
