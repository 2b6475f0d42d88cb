"""What `land` says on a pull request."""

from collections.abc import Sequence

from stacktool.gate.inspection import Case, Inspection
from stacktool.model.landing_note import waivers
from stacktool.model.markdown import code_span
from stacktool.repo.remarks import Remark


def landing_remark(inspection: Inspection, case: Case, lander: str | None) -> Remark:
    arrival = case.arrival
    assert arrival and arrival.commit
    lander = arrival.note.by if arrival.note else lander
    where = f"on {code_span(inspection.trunk.name)} in {arrival.commit.oid}"
    lines = [f"{code_span(lander)} landed this {where}." if lander else f"This landed {where}."]
    if not arrival.is_current:
        lines.append("It was pushed to in the meantime, and those changes have not landed.")
    waived = waivers(arrival.commit.message) if arrival.note else []
    return Remark(case.pull, arrival.topic, "\n\n".join([*lines, *map(_waiver, waived)]))


def waiver_remarks(inspection: Inspection, case: Case, waived: Sequence[str]) -> tuple[Remark, ...]:
    if not waived:
        return ()
    lead = f"{code_span(inspection.repository.viewer)} asked for this to land."
    text = "\n\n".join([lead, *map(_waiver, waived)])
    return (Remark(case.pull, f"waived {case.proposal.head.oid}", text),)


def _waiver(words: str) -> str:
    return f"Waived: {code_span(words)}"
