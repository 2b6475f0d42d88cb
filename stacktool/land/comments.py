"""What `land` says on a pull request."""

from collections.abc import Sequence

from stacktool.changes.comments import MarkedComment
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.model.commits.landing_note import waivers
from stacktool.model.markdown import code_span


def landing_remark(
    stack_verdict: StackVerdict, verdict: PullVerdict, lander: str | None
) -> MarkedComment:
    land_state = verdict.land_state
    assert land_state and land_state.commit
    lander = land_state.note.by if land_state.note else lander
    where = f"on {code_span(stack_verdict.trunk.name)} in {land_state.commit.oid}"
    lines = [f"{code_span(lander)} landed this {where}." if lander else f"This landed {where}."]
    if not land_state.is_current:
        lines.append("It was pushed to in the meantime, and those changes have not landed.")
    waived = waivers(land_state.commit.message) if land_state.note else []
    return MarkedComment(
        verdict.pull, land_state.topic, "\n\n".join([*lines, *map(_waiver, waived)])
    )


def waiver_remarks(
    stack_verdict: StackVerdict, verdict: PullVerdict, waived: Sequence[str]
) -> tuple[MarkedComment, ...]:
    if not waived:
        return ()
    lead = f"{code_span(stack_verdict.repository.viewer)} asked for this to land."
    text = "\n\n".join([lead, *map(_waiver, waived)])
    return (MarkedComment(verdict.pull, f"waived {verdict.remote_change.head.oid}", text),)


def _waiver(words: str) -> str:
    return f"Waived: {code_span(words)}"
