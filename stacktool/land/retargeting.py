"""Pointing a PR at the trunk without voiding its approvals."""

from collections.abc import Iterable

from stacktool.gate.inspection import Inspection
from stacktool.gate.starts import records_due
from stacktool.git import objects
from stacktool.model.pull import PullRequest, Review
from stacktool.repo import steps
from stacktool.repo.context import Context


def retargeting(
    context: Context,
    inspection: Inspection,
    pull: PullRequest,
    base: str | None,
    reviews: Iterable[Review],
) -> list[steps.Step]:
    """`base` is the tip of its present base."""
    records = records_due(context, inspection.repository, pull, base, reviews) if base else ()
    recording: list[steps.Step] = [steps.PostStatuses(records)] if records else []
    return [*recording, steps.Retarget(pull, inspection.trunk.name)]


def adopting(
    context: Context, inspection: Inspection, child: PullRequest, base: str
) -> list[steps.Step]:
    """For a PR that stands on a branch which is about to be deleted."""
    feedback = context.github.feedback(inspection.repository.id, {child.number: child.head_oid})
    if not objects.present(context.clone, [child.head_oid]):
        context.transport.fetch([child.head_oid])
    return retargeting(context, inspection, child, base, feedback[child.number].reviews)
