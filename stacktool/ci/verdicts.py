"""Where a task stands, given what is known of its runs. Nothing here reads or writes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from stacktool.ci.executors.jobs import Ending
from stacktool.ci.records import JobAttempt, JobLease, JobResult
from stacktool.ci.tasks import Task
from stacktool.model.settings.lanes import ACTIONS, Lane

_MOST_LOSSES = 3


class JobStage(Enum):
    DUE = auto()
    WAITING = auto()  # for a task that it needs
    RUNNING = auto()
    PASSED = auto()
    EMULATED = auto()  # passed, but not on the device that the lane insists on
    FAILED = auto()
    BLOCKED = auto()  # by a task that it needs
    SUSPENDED = auto()


UNDER_WAY = (JobStage.DUE, JobStage.WAITING, JobStage.RUNNING)


class Pause(NamedTuple):
    """A suspension in force."""

    by: str
    reason: str
    until: float


@dataclass(frozen=True)
class JobVerdict:
    task: Task
    stage: JobStage
    attempts: tuple[JobAttempt, ...] = ()  # those that decide, oldest first
    earlier: tuple[JobAttempt, ...] = ()  # from before a rerun was asked for
    round: int = 0
    claim: JobLease | None = None
    obstacle: "JobVerdict | None" = None  # the need that holds it up
    pause: Pause | None = None
    expired: JobAttempt | None = None  # the last run, if all are too old to count
    tested: frozenset[str] = frozenset()  # the commits of all runs on record

    @property
    def last(self) -> JobAttempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def is_makeshift(self) -> bool:
        """Whether only emulation has been tried, where the lane wants the real device."""
        return bool(self.last and self.last.emulated and not self.task.lane.accepts_emulated)

    @property
    def is_due_for_emulation(self) -> bool:
        """On Actions that is a run of its own, once a runner has turned out to lack the device."""
        last = self.last
        if not (last and last.executor == ACTIONS and self.stage is JobStage.DUE):
            return False
        return last.emulated or _calls_for_emulation(self.task.lane, last)

    @property
    def setbacks(self) -> list[JobAttempt]:
        """The failed runs before the last one."""
        return [each for each in (*self.earlier, *self.attempts[:-1]) if each.end is Ending.FAILED]


@dataclass
class Judge:
    now: float
    results: Mapping[str, JobResult] = field(default_factory=dict)
    running: Mapping[str, JobLease] = field(default_factory=dict)
    pauses: Mapping[str, Pause] = field(default_factory=dict)  # by lane
    retries: bool = True
    _verdicts: dict[Task, JobVerdict] = field(default_factory=dict, init=False)

    def of(self, task: Task) -> JobVerdict:
        if task not in self._verdicts:
            self._verdicts[task] = self._judge(task)
        return self._verdicts[task]

    def passes_needed_by(self, task: Task) -> dict[str, JobAttempt]:
        return {need.key: last for need in task.needs if (last := self.of(need).last)}

    def _judge(self, task: Task) -> JobVerdict:
        lane = task.lane
        result = self.results.get(task.key) or JobResult(task.key, lane.name)
        fresh = [each for each in result.attempts if self.now < each.finished + lane.max_age]
        current = [each for each in fresh if each.round == result.round]
        # What a real device said outweighs any emulation, before or after.
        real = [each for each in current if not each.emulated]
        said = [each for each in real if each.end is not Ending.LOST]
        has_no_device = said and all(_calls_for_emulation(lane, each) for each in said)
        attempts = tuple(current if has_no_device else real or current)
        is_emulated = bool(attempts) and attempts[-1].emulated
        earlier = tuple(a for a in fresh if a.round < result.round and a.emulated == is_emulated)
        stage, obstacle = self._stage(task, attempts)
        return JobVerdict(
            task,
            stage,
            attempts,
            earlier,
            result.round,
            self.running.get(task.key),
            obstacle,
            self.pauses.get(lane.name) or (obstacle.pause if obstacle else None),
            expired=result.attempts[-1] if result.attempts and not fresh else None,
            tested=frozenset(each.commit for each in result.attempts),
        )

    def _stage(
        self, task: Task, attempts: tuple[JobAttempt, ...]
    ) -> tuple[JobStage, JobVerdict | None]:
        last = attempts[-1] if attempts else None
        if last and last.has_passed and (task.lane.accepts_emulated or not last.emulated):
            return JobStage.PASSED, None
        if task.lane.name in self.pauses:
            return JobStage.SUSPENDED, None
        if task.key in self.running:
            return JobStage.RUNNING, None
        if last and last.has_passed:
            return JobStage.EMULATED, None
        if last and not self._is_retry_due(task, attempts):
            return JobStage.FAILED, None
        needs = [self.of(need) for need in task.needs]
        for causes, stage in (
            ((JobStage.FAILED, JobStage.BLOCKED), JobStage.BLOCKED),
            ((JobStage.SUSPENDED,), JobStage.SUSPENDED),
            (UNDER_WAY, JobStage.WAITING),
        ):
            if obstacle := next((need for need in needs if need.stage in causes), None):
                return stage, obstacle
        return JobStage.DUE, None

    def _is_retry_due(self, task: Task, attempts: tuple[JobAttempt, ...]) -> bool:
        """A timeout is not retried, since it costs the most and seldom goes away."""
        end = attempts[-1].end
        if _calls_for_emulation(task.lane, attempts[-1]):
            blank = (Ending.NO_DEVICE, Ending.LOST)
            return self.retries and all(each.emulated or each.end in blank for each in attempts)
        allowed = {Ending.FAILED: task.lane.retries + 1, Ending.LOST: _MOST_LOSSES}.get(end, 0)
        return self.retries and sum(each.end is end for each in attempts) < allowed


def _calls_for_emulation(lane: Lane, attempt: JobAttempt) -> bool:
    lacked_device = attempt.end is Ending.NO_DEVICE and not attempt.emulated
    return lacked_device and attempt.executor == ACTIONS and lane.emulates_on_actions
