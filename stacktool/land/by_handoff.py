"""The route for a trunk that an importer or another bot owns: ask it, and watch."""

from collections.abc import Sequence

from stacktool.errors import ConfigError
from stacktool.gate.inspection import Case, Inspection
from stacktool.land.remarks import waiver_remarks
from stacktool.land.routes import EXTERNAL, Plan
from stacktool.land.wording import Wording
from stacktool.model.config import CONFIG_FILE
from stacktool.repo import steps
from stacktool.repo.context import Context
from stacktool.repo.remarks import Remark, is_settled


class ByHandoff:
    name = EXTERNAL

    def __init__(self, context: Context) -> None:
        self._context = context

    def plan(
        self, inspection: Inspection, cases: Sequence[Case], wordings: Sequence[Wording]
    ) -> Plan:
        repository, trunk = inspection.repository, inspection.trunk.name
        comment, label = inspection.config.handoff
        if not (comment or label):
            why = (
                "is made of exported commits" if inspection.config.via == "auto" else "is external"
            )
            raise ConfigError(
                f"{trunk} {why}, and nothing says how to ask its owner to land a PR.",
                f"Set `comment` or `label` under [land.external] in {CONFIG_FILE} on {trunk}. "
                "If nothing else owns that branch, set land.via instead.",
            )
        remarks = [
            remark
            for case, wording in zip(cases, wordings, strict=True)
            for remark in waiver_remarks(inspection, case, wording.message.waivers)
        ]
        if comment:  # A bot lands all that is below the PR, so it is asked only once.
            top = cases[-1]
            remarks.append(Remark(top.pull, f"handed over {top.proposal.head.oid}", comment))
        due = tuple(r for r in remarks if not is_settled(self._context, repository, r))
        labelling = [
            steps.AddLabels(case.number, (label,))
            for case in cases
            if label
            and label.lower()
            not in map(str.lower, self._context.github.labels(repository.id, case.number))
        ]
        return Plan(
            [*labelling, *([steps.PostOnce(due)] if due else [])], waits_for=awaited(cases, trunk)
        )


def awaited(cases: Sequence[Case], trunk: str) -> str:
    return f"#{cases[0].number} to appear on {trunk}"
