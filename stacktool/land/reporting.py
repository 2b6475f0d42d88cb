"""Turning the gate's verdicts into the result of a landing."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from stacktool.changes.summary import Summary
from stacktool.gate.blockers import waits_for
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.land.message import MessageBuilder
from stacktool.land.outcome import LANDED, SKIPPED, UNCHANGED, Landed, LandRow
from stacktool.land.target import LandTarget


class Reporter:
    def __init__(self, land_target: LandTarget) -> None:
        self._land_target = land_target
        self._wordings: dict[int, MessageBuilder] = {}
        self.notes: list[str] = []

    def expect(self, verdicts: Sequence[PullVerdict], wordings: Sequence[MessageBuilder]) -> None:
        self._wordings |= {verdict.number: w for verdict, w in zip(verdicts, wordings, strict=True)}

    def report(
        self, stack_verdict: StackVerdict, route: str, tried: Collection[int], dry_run: bool = False
    ) -> Landed:
        entries: list[LandRow] = []
        notes: list[str] = []
        for verdict in self._land_target.verdicts_in(stack_verdict):
            entry = self._entry(verdict, verdict.number in tried, dry_run)
            lower = next((below for below in entries if below.blockers), None)
            if entry.action == SKIPPED and lower:
                entry = replace(entry, blockers=(*entry.blockers, waits_for(lower.name)))
            entries.append(entry)
            if entry.action == LANDED and (wording := self._wordings.get(verdict.number)):
                notes += wording.notes
            if entry.action == LANDED and verdict.land_state and not verdict.land_state.is_current:
                notes.append(
                    f"#{verdict.number} was pushed to meanwhile. "
                    "That did not land, so it stays open."
                )
        said = tuple(dict.fromkeys([*notes, *self.notes]))
        return Landed(stack_verdict.trunk.name, (*entries, *self._land_target.left), route, said)

    def _entry(self, verdict: PullVerdict, is_tried: bool, dry_run: bool) -> LandRow:
        land_state, wording = verdict.land_state, self._wordings.get(verdict.number)
        summary = Summary.of_pull(verdict.pull)
        if land_state and ((is_tried and not land_state.reverts) or not verdict.blockers):
            action = LANDED if is_tried else UNCHANGED
            if (commit := land_state.commit) is None:
                return LandRow(summary, action)
            revision = next((field.id for field in commit.message.revisions), summary.revision)
            summary = replace(summary, commit=commit.oid, revision=revision)
            return LandRow(summary, action, (), commit.author_address, commit.message.text)
        summary = replace(
            summary, commit=(verdict.remote_change.orig or verdict.remote_change.head).oid
        )
        if dry_run and wording:
            message = wording.message.whole(wording.style)
            return LandRow(summary, LANDED, (), wording.source.author_address, message)
        return LandRow(summary, SKIPPED, verdict.blockers)
