"""Look: every lane of every change in a scene, with all that is known of its runs."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from stacktool.ci.changes import TestedTree
from stacktool.ci.executors.launch import LONGEST_LEASE_SECONDS, Executors
from stacktool.ci.inputs import Contents
from stacktool.ci.records import JobAttempt, JobLease, JobResult
from stacktool.ci.results import ResultRecords, ResultStore, StoredResult
from stacktool.ci.rows import JobRow
from stacktool.ci.select import LaneSelection, select
from stacktool.ci.tasks import Task, Tasks
from stacktool.ci.test_plan import TestPlan
from stacktool.ci.trust import hold_on
from stacktool.ci.verdicts import JobStage, JobVerdict, Judge, Pause
from stacktool.context import Context


@dataclass(frozen=True)
class JobTable:
    test_plan: TestPlan
    rows: tuple[JobRow, ...]  # bottom first, and each lane after those that it needs
    tasks: Tasks
    judge: Judge
    shelves: ResultRecords
    # Runs that have ended elsewhere. They count already; `ci trigger` puts them on record.
    finished: Mapping[str, JobAttempt] = field(default_factory=dict)

    def rows_of(self, subject: TestedTree) -> list[JobRow]:
        return [row for row in self.rows if row.subject is subject]

    def is_history(self, row: JobRow) -> bool:
        """Whether its result was shown on a trunk's commit, and has since expired."""
        is_expired = row.verdict and row.verdict.expired and row.stage is not JobStage.RUNNING
        return bool(is_expired) and row.lane.name.lower() in self.test_plan.choice.concluded

    def verdicts_behind(self, row: JobRow) -> Iterator[JobVerdict]:
        """Its own, and those at the stack's base that it is waiting for."""
        if row.verdict:
            yield row.verdict
        if row.baseline and row.awaits_baseline:
            yield from map(self.judge.of, row.baseline.task.with_needs())


class JobTableReader:
    """Remembers what cannot change from one look to the next."""

    def __init__(self, context: Context, executors: Executors | None = None) -> None:
        self._context = context
        self._contents = Contents(context.clone)
        self.executors = executors or Executors(context)

    def tasks(self, test_plan: TestPlan) -> Tasks:
        is_trial = test_plan.choice.config_from_pr
        return Tasks(self._contents, test_plan.policy, test_plan.trunk, is_trial=is_trial)

    def read(self, test_plan: TestPlan, *, with_neighbours: bool = False) -> JobTable:
        """`with_neighbours` also follows the runs that may be in the way of these."""
        tasks = self.tasks(test_plan)
        chosen = _selections(test_plan, tasks)
        reading = _TableReading(self._context, test_plan, self.executors)
        own = [task for _, selection in chosen for task in selection.tasks]
        if test_plan.policy.lanes:
            reading.add(own, with_neighbours=with_neighbours)
        judge = reading.judge()
        baselines = {
            task: tasks.at(task.lane, task.cell, subject.base)
            for subject, selection in chosen
            for task in selection.tasks
            if subject.base and _may_be_the_trunks(judge.of(task))
        }
        if baselines:
            reading.add([each for task in baselines.values() for each in task.with_needs()])
            judge = reading.judge()
        rows = []
        for subject, selection in chosen:
            rows += [JobRow(subject, selection)] * (not selection.tasks)
            for task in selection.tasks:
                baseline = judge.of(baselines[task]) if task in baselines else None
                row = JobRow(subject, selection, judge.of(task), baseline)
                if row.stage is not JobStage.PASSED:
                    row = replace(row, hold=hold_on(self._context, test_plan, tasks, subject, task))
                rows.append(row)
        return JobTable(test_plan, tuple(rows), tasks, judge, reading.shelves, reading.finished)


def _selections(test_plan: TestPlan, tasks: Tasks) -> list[tuple[TestedTree, LaneSelection]]:
    def of(subject: TestedTree, asked: Collection[str] = ()) -> list[LaneSelection]:
        named = [*asked, *test_plan.asked_for(subject)]
        return select(test_plan.policy, tasks, subject, test_plan.labels(subject), named)

    by_rules = [(subject, each) for subject in test_plan.subjects for each in of(subject)]
    if not (test_plan.choice.lanes and test_plan.subjects):
        return by_rules
    # A lane that is named runs where its rules say, or else on the last change.
    *lower, last = test_plan.subjects
    ruled = {
        each.lane.name
        for _, each in by_rules
        if each.tasks and not (each.lane.is_top_only or each.was_asked_for)
    }
    asked = [
        name
        for name in test_plan.choice.lanes
        if name not in ruled or test_plan.choice.is_for_landing
    ]
    return [
        *((subject, each) for subject in lower for each in of(subject)),
        *((last, each) for each in of(last, asked)),
    ]


def _may_be_the_trunks(verdict: JobVerdict) -> bool:
    is_named = verdict.stage is JobStage.FAILED and verdict.last and verdict.last.is_explained
    return bool(is_named) and verdict.task.lane.is_required and not verdict.is_makeshift


class _TableReading:
    def __init__(self, context: Context, test_plan: TestPlan, executors: Executors) -> None:
        self._context = context
        self._test_plan = test_plan
        self._executors = executors
        self._store = ResultStore(context, test_plan.repository.id, test_plan.policy)
        self._keys: set[str] | None = None
        self.shelves = ResultRecords({}, {}, {})
        self.finished: dict[str, JobAttempt] = {}

    def add(self, tasks: Sequence[Task], *, with_neighbours: bool = False) -> None:
        keys = {task.key for task in tasks}
        if self._keys is None:
            # Other changes' jobs matter only to one who tends them, or who queues behind them.
            is_capped = any(task.lane.max_parallel for task in tasks)
            self.shelves = self._store.read(keys, all_claims=with_neighbours or is_capped)
            self._keys = set()
            unread = {key for key in self._neighbours(with_neighbours) if key not in keys}
            keys |= unread
        else:
            keys = unread = keys - self._keys
        self._keys |= keys
        if unread:
            known, more = self.shelves, self._store.read(unread)
            results, claims = {**known.results, **more.results}, {**known.claims, **more.claims}
            self.shelves = replace(known, results=results, claims=claims)
        claimed = {key: stored for key, stored in self.shelves.claims.items() if key in keys}
        self.finished |= self._executors.endings_of(self._test_plan, claimed)

    def _neighbours(self, are_wanted: bool) -> Iterable[str]:
        test_plan, now = self._test_plan, self._context.clock.now()
        numbers = {*test_plan.closed, *(subject.number for subject in test_plan.subjects)}
        capped = {name for name, lane in test_plan.policy.lanes.items() if lane.max_parallel}
        for key, stored in self.shelves.claims.items() if are_wanted else ():
            claim = stored.record
            if not claim or claim.pr in numbers or claim.lane in capped or claim.expires < now:
                yield key

    def judge(self) -> Judge:
        now, shelves = self._context.clock.now(), self.shelves
        results = {key: result for key, s in shelves.results.items() if (result := s.trusted)}
        running = {}
        for key, stored in shelves.claims.items():
            if stored.record and key in self.finished:
                known = results.get(key) or JobResult(key, stored.record.lane)
                results[key] = known.adding(self.finished[key])
            elif stored.record and self._is_alive(stored, stored.record, now):
                running[key] = stored.record
        pauses = {
            lane: Pause(stored.voucher or "", suspension.reason, suspension.until)
            for lane, stored in shelves.suspensions.items()
            if (suspension := stored.trusted) and now < suspension.until
        }
        return Judge(now, results, running, pauses)

    def _is_alive(self, stored: StoredResult[JobLease], claim: JobLease, now: float) -> bool:
        if claim.handle:
            return stored.counts and now < claim.expires
        is_in_time = now < claim.expires < now + LONGEST_LEASE_SECONDS
        return is_in_time and not claim.holder_has_died(self._context)
