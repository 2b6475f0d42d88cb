"""The comments that `land` posts on a pull request."""

from collections.abc import Sequence

from stacktool.changes.comments import MarkedComment
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.model.commits.landing_note import waivers
from stacktool.model.markdown import code_span


def landed_comment(stack: StackVerdict, verdict: PullVerdict, lander: str | None) -> MarkedComment:
    landed = verdict.land_state
    assert landed
    lander = landed.note.by if landed.note else lander
    where = f"on {code_span(stack.trunk.name)} in {landed.commit.oid}"
    lead = f"{code_span(lander)} landed this {where}." if lander else f"This landed {where}."
    waived = waivers(landed.commit.message) if landed.note else []
    return MarkedComment(verdict.pull, landed.topic, "\n\n".join([lead, *map(_waiver, waived)]))


def late_push_comment(stack: StackVerdict, verdict: PullVerdict, pushed: str) -> MarkedComment:
    """A comment of its own, since GitHub notifies nobody of an edit."""
    pull, landed = verdict.pull, verdict.land_state
    assert landed
    text = (
        f"{f'@{pull.author}: ' if pull.author else ''}{pushed} was pushed to "
        f"{code_span(pull.head)}, and those changes have not landed. What landed on "
        f"{code_span(stack.trunk.name)} in {landed.commit.oid} is an earlier version. "
        f"The branch was kept.\n\n{how_to_keep_late_push(verdict)}"
    )
    return MarkedComment(pull, f"pushed after {landed.commit.oid}", text)


def how_to_keep_late_push(verdict: PullVerdict) -> str:
    if verdict.pull.slot is None:
        return "To land the rest, rebase that branch and open a new PR."
    return (
        "To give the rest a new PR, its author runs `stacktool rebase`, "
        f"`stacktool unlink {verdict.number}` and `stacktool submit`."
    )


def waiver_comments(
    stack: StackVerdict, verdict: PullVerdict, waived: Sequence[str]
) -> tuple[MarkedComment, ...]:
    if not waived:
        return ()
    lead = f"{code_span(stack.repository.viewer)} asked for this to land."
    text = "\n\n".join([lead, *map(_waiver, waived)])
    return (MarkedComment(verdict.pull, f"waived {verdict.remote_change.head.oid}", text),)


def _waiver(words: str) -> str:
    return f"Waived: {code_span(words)}"
