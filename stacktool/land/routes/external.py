"""The route for a trunk that an importer or another bot writes: ask it to land the PRs."""

from collections.abc import Sequence

from stacktool.changes.comments import MarkedComment, is_posted_once
from stacktool.context import Context
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.land.comments import waiver_comments
from stacktool.land.message import CommitDraft
from stacktool.plan import steps
from stacktool.plan.apply import Step


def hand_over(
    context: Context,
    stack: StackVerdict,
    pulls: Sequence[PullVerdict],
    drafts: Sequence[CommitDraft],
) -> list[Step]:
    """The labels and comments that are still missing."""
    repository, (request, label) = stack.repository, stack.config.handoff
    comments = [
        comment
        for pull, draft in zip(pulls, drafts, strict=True)
        for comment in waiver_comments(stack, pull, draft.message.waivers)
    ]
    if request:  # A bot lands all that is below the PR, so it is asked only once.
        top = pulls[-1]
        topic = f"handed over {top.remote_change.head.oid}"
        comments.append(MarkedComment(top.pull, topic, request))
    plan: list[Step] = [
        steps.AddLabels(pull.number, (label,))
        for pull in pulls
        if label
        if label.lower() not in map(str.lower, context.github.labels(repository.id, pull.number))
    ]
    if due := tuple(c for c in comments if not is_posted_once(context, repository, c)):
        plan.append(steps.PostOnce(due))
    return plan
