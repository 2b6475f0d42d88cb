"""Keeping track, over the rounds of one landing, of what is left to tidy up."""

from collections.abc import Collection

from stacktool.gate.inspection import Inspection
from stacktool.land.aiming import Aim
from stacktool.land.finishing import Finishing
from stacktool.land.outcome import LANDED, Landed
from stacktool.land.routes import EXTERNAL
from stacktool.model.words import listed
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.lock import clone_lock


class Aftermath:
    def __init__(self, context: Context, aim: Aim, asker: str | None) -> None:
        self._context = context
        self._aim = aim
        self._asker = asker
        self._settled: set[int] = set()

    def due(self, inspection: Inspection, route: str, ours: Collection[int]) -> Finishing:
        """An external owner of the trunk tidies up after itself."""
        is_for_us = route != EXTERNAL and inspection.repository.viewer_can_push
        cases = self._aim.cases_in(inspection) if is_for_us else []
        unsettled = [case for case in cases if case.number not in self._settled]
        return Finishing(self._context, inspection, unsettled, ours, self._asker)

    def settle(self, inspection: Inspection) -> None:
        self._settled |= {number for number, case in inspection.cases.items() if case.arrival}

    def record(self, report: Landed) -> None:
        """So that `undo` does not reach past a landing."""
        if landed := [entry for entry in report.entries if entry.action == LANDED]:
            words = f"landed {listed(entry.name for entry in landed)} on {report.trunk}"
            way_back = f"Take it back with `stacktool revert {landed[-1].change.pr} -m REASON`."
            with clone_lock(self._context, "land", dry_run=False):
                Journal(self._context).record_deed("land", words, way_back)
