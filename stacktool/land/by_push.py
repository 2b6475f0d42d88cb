"""The route that moves the trunk itself, in one push."""

from collections.abc import Sequence

from stacktool.gate.inspection import Case, Inspection
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.land.routes import PUSH, Plan
from stacktool.land.wording import Wording
from stacktool.repo import steps
from stacktool.repo.context import Context


class ByPush:
    name = PUSH

    def __init__(self, context: Context, dry_run: bool) -> None:
        self._clone = context.clone
        self._dry_run = dry_run

    def plan(
        self, inspection: Inspection, cases: Sequence[Case], wordings: Sequence[Wording]
    ) -> Plan:
        trunk, writer = inspection.trunk, CommitWriter(self._clone, rehearsal=self._dry_run)
        tip, commits = trunk.tip, []
        for case, wording in zip(cases, wordings, strict=True):
            assert case.replayed is not None
            commits.append(writer.write(wording.draft(case.replayed[1], tip)))
            tip = commits[-1].oid
        writer.flush()
        # The new tip descends from the leased one, so this can only ever be a fast-forward.
        return Plan([steps.Push(((RefUpdate(trunk.name, trunk.tip, tip),),))], commits)
