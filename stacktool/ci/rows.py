"""One job of one change, in words that are the same on every machine."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from stacktool.ci.changes import TestedTree
from stacktool.ci.records import Failure, JobAttempt
from stacktool.ci.select import LaneSelection
from stacktool.ci.verdicts import UNDER_WAY, JobStage, JobVerdict, Pause
from stacktool.model.settings.lanes import LOCAL, Lane

EXPIRED = "its last result has expired"
ONLY_EMULATED = "emulated, which does not satisfy the lane"


class RowState(StrEnum):
    SELECTED = "selected"
    SKIPPED = "skipped"
    REUSED = "reused"
    PENDING = "pending"
    PASSED = "passed"
    FAILED = "failed"


class Blame(StrEnum):
    NEW = "new"
    FLAKY = "flaky"
    TRUNK = "broken on the trunk"
    UNSTABLE = "unstable"


class BlamedFailures(NamedTuple):
    blame: Blame
    failures: tuple[Failure, ...]  # none if the run failed without naming a test
    attempt: JobAttempt


class StartBlocker(NamedTuple):
    """Why a job that is due may not start."""

    words: str
    cure: str


_STATES = {
    JobStage.DUE: RowState.SELECTED,
    JobStage.WAITING: RowState.SELECTED,
    JobStage.RUNNING: RowState.PENDING,
    JobStage.FAILED: RowState.FAILED,
    JobStage.BLOCKED: RowState.SKIPPED,
    JobStage.SUSPENDED: RowState.SKIPPED,
}


@dataclass(frozen=True)
class JobRow:
    subject: TestedTree
    selection: LaneSelection
    verdict: JobVerdict | None = None  # None if the lane is skipped
    baseline: JobVerdict | None = None  # the same job at the stack's base, once this one has failed
    hold: StartBlocker | None = None

    @property
    def lane(self) -> Lane:
        return self.selection.lane

    @property
    def title(self) -> str:
        return self.verdict.task.title if self.verdict else self.lane.name

    @property
    def stage(self) -> JobStage | None:
        return self.verdict.stage if self.verdict else None

    @property
    def last(self) -> JobAttempt | None:
        return self.verdict.last if self.verdict else None

    @property
    def is_required(self) -> bool:
        return self.verdict is not None and self.lane.is_required

    @property
    def is_borrowed(self) -> bool:
        """Whether its result was made at another tree with the same inputs."""
        return self.last is not None and self.last.tree != self.subject.tree

    @property
    def awaits_baseline(self) -> bool:
        return self.baseline is not None and self.baseline.stage in UNDER_WAY

    @property
    def is_under_way(self) -> bool:
        return self.stage in UNDER_WAY or self.awaits_baseline

    @property
    def is_excused(self) -> bool:
        """It failed, and every test that did so fails at the stack's base too."""
        blames = {finding.blame for finding in self.findings} - {Blame.FLAKY}
        return self.stage is JobStage.FAILED and blames == {Blame.TRUNK}

    @property
    def is_satisfied(self) -> bool:
        return self.stage in (None, JobStage.PASSED, JobStage.SUSPENDED) or self.is_excused

    def state(self, new_tickets: Collection[str] | None = None) -> RowState:
        """With `new_tickets`, any pass that is not one of them counts as reused."""
        if self.stage is None:
            return RowState.SKIPPED
        if self.stage in _STATES:
            return _STATES[self.stage]
        is_old = new_tickets is not None and self.last and self.last.ticket not in new_tickets
        return RowState.REUSED if self.is_borrowed or is_old else RowState.PASSED

    @cached_property
    def findings(self) -> list[BlamedFailures]:
        verdict, last = self.verdict, self.last
        if not (
            verdict and last and self.stage in (JobStage.PASSED, JobStage.EMULATED, JobStage.FAILED)
        ):
            return []
        findings = [] if last.has_passed else self._of_failed(last)
        if (last.has_passed or last.is_explained) and (setbacks := verdict.setbacks):
            still = {failure.test for failure in last.failures}
            gone = {f.test: f for each in setbacks for f in each.failures if f.test not in still}
            if gone or last.has_passed:
                findings.append(BlamedFailures(Blame.FLAKY, tuple(gone.values()), setbacks[-1]))
        return findings

    def _of_failed(self, last: JobAttempt) -> list[BlamedFailures]:
        if self.lane.is_unstable:
            return [BlamedFailures(Blame.UNSTABLE, last.failures, last)]
        at_base = self.baseline.last if self.baseline and not self.awaits_baseline else None
        is_comparable = at_base and at_base.emulated == last.emulated and last.is_explained
        broken = {failure.test for failure in at_base.failures} if at_base and is_comparable else ()
        new = tuple(failure for failure in last.failures if failure.test not in broken)
        old = tuple(failure for failure in last.failures if failure.test in broken)
        findings = [BlamedFailures(Blame.NEW, new, last)] if new or not old else []
        return findings + [BlamedFailures(Blame.TRUNK, old, last)] * bool(old)

    @cached_property
    def reason(self) -> str:
        verdict, why = self.verdict, self.selection.reason
        if verdict is None:
            return why
        if self.hold and verdict.stage in (JobStage.DUE, JobStage.WAITING):
            return f"{why}; {self.hold.words}"
        if verdict.stage is JobStage.SUSPENDED and verdict.pause:
            through = f"needs {verdict.obstacle.task.title}, which is " if verdict.obstacle else ""
            return through + about_pause(verdict.pause)
        if verdict.obstacle:
            need = verdict.obstacle.task.title
            is_waiting = verdict.stage is JobStage.WAITING
            return f"{why}; waits for {need}" if is_waiting else f"needs {need}, which did not pass"
        if verdict.stage is JobStage.RUNNING:
            is_remote = verdict.claim and verdict.claim.executor != LOCAL
            where = f" on {verdict.claim.executor}" if verdict.claim and is_remote else ""
            return f"running{' again' * bool(verdict.last)}{where}"
        if verdict.last is None:
            again = f"; {EXPIRED}" * bool(verdict.expired)
            return why + ("; a rerun was asked for" if verdict.earlier else again)
        if verdict.stage is JobStage.DUE:
            is_switching = verdict.is_due_for_emulation and not verdict.last.emulated
            return f"to be {'emulated' if is_switching else 'retried'}: {verdict.last.reason}"
        return "; ".join([verdict.last.reason, *self._qualifiers(verdict, verdict.last)])

    def _qualifiers(self, verdict: JobVerdict, last: JobAttempt) -> list[str]:
        is_short = verdict.stage is JobStage.EMULATED and self.is_required
        blames = {finding.blame for finding in self.findings}
        conditions = {
            ONLY_EMULATED if is_short else "emulated": last.emulated,
            "flaky: it failed before": last.has_passed and Blame.FLAKY in blames,
            f"same inputs as {last.commit[:10]}": self.is_borrowed,
            "broken on the trunk too": self.is_excused,
            "the stack's base is still to be tested": self.awaits_baseline,
            "the lane is unstable": Blame.UNSTABLE in blames,
        }
        return [words for words, applies in conditions.items() if applies]

    @property
    def minutes_spent(self) -> float:
        """Of accelerator time, on runs that were made for this very tree."""
        runs = (*self.verdict.earlier, *self.verdict.attempts) if self.verdict else ()
        return sum(self.minutes_of(run) for run in runs if run.tree == self.subject.tree)

    @property
    def minutes_saved(self) -> float:
        return self.minutes_of(self.last) if self.last and self.is_borrowed else 0

    def minutes_of(self, attempt: JobAttempt) -> float:
        is_booked = self.lane.uses_accelerator and not attempt.emulated
        return attempt.seconds * self.lane.devices / 60 if is_booked else 0


def about_pause(pause: Pause) -> str:
    return f"disabled by {pause.by} until {moment(pause.until)}: {pause.reason}"


def moment(seconds: float) -> str:
    last_that_fits = datetime(9999, 1, 1, tzinfo=UTC).timestamp()
    return datetime.fromtimestamp(min(seconds, last_that_fits), UTC).strftime("%Y-%m-%d %H:%M UTC")
