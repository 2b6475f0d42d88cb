"""Turning the gate's verdicts into the result of a landing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from stacktool.gate.blockers import waits_for
from stacktool.gate.inspection import Case, Inspection
from stacktool.land.aiming import Aim
from stacktool.land.outcome import LANDED, SKIPPED, UNCHANGED, Entry, Landed
from stacktool.land.wording import Wording
from stacktool.stack.summary import Summary


class Reporter:
    def __init__(self, aim: Aim) -> None:
        self._aim = aim
        self._wordings: dict[int, Wording] = {}
        self.notes: list[str] = []

    def expect(self, cases: Sequence[Case], wordings: Sequence[Wording]) -> None:
        self._wordings |= {case.number: w for case, w in zip(cases, wordings, strict=True)}

    def report(
        self, inspection: Inspection, route: str, tried: Collection[int], dry_run: bool = False
    ) -> Landed:
        entries: list[Entry] = []
        notes: list[str] = []
        for case in self._aim.cases_in(inspection):
            entry = self._entry(case, case.number in tried, dry_run)
            lower = next((below for below in entries if below.blockers), None)
            if entry.action == SKIPPED and lower:
                entry = replace(entry, blockers=(*entry.blockers, waits_for(lower.name)))
            entries.append(entry)
            if entry.action == LANDED and (wording := self._wordings.get(case.number)):
                notes += wording.notes
            if entry.action == LANDED and case.arrival and not case.arrival.is_current:
                notes.append(
                    f"#{case.number} was pushed to meanwhile. That did not land, so it stays open."
                )
        said = tuple(dict.fromkeys([*notes, *self.notes]))
        return Landed(inspection.trunk.name, (*entries, *self._aim.left), route, said)

    def _entry(self, case: Case, is_tried: bool, dry_run: bool) -> Entry:
        arrival, wording = case.arrival, self._wordings.get(case.number)
        summary = Summary.of_pull(case.pull)
        if arrival and ((is_tried and not arrival.reverts) or not case.blockers):
            action = LANDED if is_tried else UNCHANGED
            if (commit := arrival.commit) is None:
                return Entry(summary, action)
            revision = next((field.id for field in commit.message.revisions), summary.revision)
            summary = replace(summary, commit=commit.oid, revision=revision)
            return Entry(summary, action, (), commit.author_address, commit.message.text)
        summary = replace(summary, commit=(case.proposal.orig or case.proposal.head).oid)
        if dry_run and wording:
            message = wording.message.whole(wording.style)
            return Entry(summary, LANDED, (), wording.source.author_address, message)
        return Entry(summary, SKIPPED, case.blockers)
