"""`ci trigger`, the hook: look, make one move, and look again, until nothing is left to do."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from stacktool.ci import planning
from stacktool.ci.executors.launch import Executors
from stacktool.ci.executors.machine import Machine, Offer, offer_of, using_machine
from stacktool.ci.job_table import JobTable, JobTableReader
from stacktool.ci.planning import JobRequest
from stacktool.ci.polling import claimants
from stacktool.ci.publish import Publisher
from stacktool.ci.records import JobLease
from stacktool.ci.report import CiReport, notes_about, rows_in_question
from stacktool.ci.results import read_claims
from stacktool.ci.start_jobs import Claiming, about
from stacktool.ci.test_plan import TestPlan, TestTarget, choose_all, read_test_plan
from stacktool.ci.verdicts import JobStage
from stacktool.context import Context
from stacktool.errors import AuthError, ConfigError, RefusedError, RemoteError, UnsettledError
from stacktool.model.settings.lanes import LOCAL
from stacktool.model.words import listed
from stacktool.plan.retry import until_settled
from stacktool.state.leases import lease_holder

_PAUSES = (0.2, 0.5, 1.0, 2.0, 5.0)
_SECONDS_BETWEEN_LOOKS = 60
_MOST_PUBLICATIONS = 3
_MOST_MOVES = 50  # without a job ending in between


@dataclass(frozen=True)
class TriggerOptions:
    offer: Offer = field(default_factory=Offer)
    runs_all_here: bool = False  # whichever executor a lane has
    wait_minutes: float | None = None  # for the jobs that run elsewhere
    dry_run: bool = False


def trigger(context: Context, test_plan: TestPlan, options: TriggerOptions) -> CiReport:
    """Returns once the jobs on this machine have ended, and all the others have been started."""
    if not (test_plan.policy.lanes and (test_plan.subjects or test_plan.closed)):
        return CiReport((), tuple(notes_about(test_plan)))
    check_can_write(test_plan)
    with _triggering(context, test_plan, options) as triggering:
        return triggering.rehearse() if options.dry_run else triggering.run()


def trigger_submitted(context: Context, trunk: str, numbers: Sequence[int]) -> CiReport:
    test_plan = read_test_plan(context, TestTarget(trunk, tuple(numbers)))
    return trigger(context, test_plan, TriggerOptions(offer_of(context.clone)))


def trigger_all(context: Context, options: TriggerOptions) -> CiReport:
    """Every open PR, and the closed ones that still have jobs."""
    loader = context.github.loader(context.remote.repo)
    with_jobs = claimants(read_claims(context.github, loader.repository.id))
    reports, failures = [], []
    for place, choice in enumerate(choose_all(context, loader, with_jobs)):
        try:
            test_plan = read_test_plan(context, choice, None if place else loader)
            reports += [trigger(context, test_plan, options)] if test_plan.policy.lanes else []
        except (ConfigError, RemoteError) as error:  # One trunk's trouble must not hold up others.
            failures.append(error)
    for failure in failures:
        raise failure
    return CiReport(
        tuple(row for report in reports for row in report.rows),
        tuple(dict.fromkeys(note for report in reports for note in report.notes)),
        frozenset(ticket for report in reports for ticket in report.new_tickets or ()),
        tuple(step for report in reports for step in report.done),
    )


def check_can_write(test_plan: TestPlan) -> None:
    repository = test_plan.repository
    if not repository.viewer_can_push:
        raise RefusedError(
            f"{repository.viewer} has no write access to {repository.id.slug}.",
            "`stacktool ci run` tests here without reporting.",
        )


def why_not_reporter(test_plan: TestPlan) -> str | None:
    if test_plan.policy.trusts(test_plan.repository.viewer):
        return None
    reporters = listed(test_plan.policy.reporters, joint="or")
    viewer = test_plan.repository.viewer
    return f"Only results from {reporters} count (ci.reporters), and not {viewer}'s."


@contextmanager
def _triggering(
    context: Context, test_plan: TestPlan, options: TriggerOptions
) -> Iterator["_Triggering"]:
    with lease_holder(context) as holder, using_machine(context, options.offer) as machine:
        yield _Triggering(context, test_plan, options, machine, holder)


class _Triggering:
    def __init__(
        self,
        context: Context,
        test_plan: TestPlan,
        options: TriggerOptions,
        machine: Machine,
        holder: str,
    ) -> None:
        self._context = context
        self._options = options
        self._machine = machine
        self._executors = Executors(context, options.offer, insists=True)
        self._reader = JobTableReader(context, self._executors)
        self._claiming = Claiming(context, self._executors, machine, holder)
        self._publisher = Publisher(context)
        self._test_plan = test_plan
        self._is_scene_fresh = True
        self._claims_before_scene: set[str] = set()
        self._publications = 0
        self._deadline = context.clock.now() + 60 * (options.wait_minutes or 0)
        self._pause = 1.0

    def run(self) -> CiReport:
        while True:
            try:
                if not self._wait(job_table := self._settle()):
                    break
            except AuthError:
                # An App's token lasts an hour. The results are kept here for a call with a new one.
                while self._machine.claims:
                    self._wait_for_machine()
                raise
            except RemoteError as error:
                if not self._machine.claims:
                    raise
                self._context.progress.relay(f"{error.message} The jobs here go on.")
                self._wait_for_machine()
            self._is_scene_fresh, self._publications = False, 0
            self._publisher.forget()
        report = self._report(job_table, [*self._claiming.done, *self._publisher.done])
        for refusal in self._claiming.refusals.values():
            raise refusal
        return report

    def rehearse(self) -> CiReport:
        job_table = self._reader.read(self._test_plan, with_neighbours=True)
        planned = []
        if self._is_reporter:
            stale = self._superseded(job_table)
            finished = filter(
                None, (job_table.shelves.claims[key].record for key in job_table.finished)
            )
            planned += [f"record the result of {about(claim)}" for claim in finished]
            planned += [f"cancel {about(claim)}" for claim in stale]
            for claim in stale:
                job_table.judge.running = {
                    k: c for k, c in job_table.judge.running.items() if c != claim
                }
            for wish in planning.within_caps(job_table, self._feasible(job_table)):
                planned.append(f"{'run' if wish.executor == LOCAL else 'start'} {wish.words}")
        return self._report(job_table, [*planned, *self._publisher.plan(job_table).words])

    def _settle(self) -> JobTable:
        for _ in range(_MOST_MOVES):
            if job_table := until_settled(self._context, self._move, _PAUSES):
                return job_table
        raise UnsettledError("The lanes' records on GitHub keep changing.")

    def _move(self) -> JobTable | None:
        """None asks for another look."""
        if not self._is_scene_fresh:
            self._test_plan, self._is_scene_fresh = (
                read_test_plan(self._context, self._test_plan.choice),
                True,
            )
        job_table = self._reader.read(self._test_plan, with_neighbours=True)
        if self._is_reporter and self._move_jobs(job_table):
            return None
        if self._publications == _MOST_PUBLICATIONS:
            return job_table
        if not (publication := self._publisher.plan(job_table)).words:
            self._publisher.tell_phabricator(job_table)
            return job_table
        # Another process may be publishing something older, so look at the outcome.
        self._is_scene_fresh = False
        self._publisher.apply(job_table, publication)
        self._publications += 1
        return None

    def _move_jobs(self, job_table: JobTable) -> bool:
        claiming = self._claiming
        if (
            claiming.start(job_table)
            or claiming.collect(job_table)
            or claiming.tend_local_jobs(job_table)
        ):
            return True
        stale = self._superseded(job_table)
        if unconfirmed := {claim.ticket for claim in stale} - self._claims_before_scene:
            # They may be for a head that is newer than the one we saw.
            self._claims_before_scene |= unconfirmed
            self._is_scene_fresh = False
            return True
        if claiming.cancel(job_table, stale):
            return True
        startable = planning.within_caps(job_table, self._feasible(job_table))
        here = [wish for wish in startable if wish.executor == LOCAL][: self._machine.room]
        elsewhere = [wish for wish in startable if wish.executor != LOCAL]
        return claiming.claim(job_table, [*here, *elsewhere])

    def _superseded(self, job_table: JobTable) -> list[JobLease]:
        return [
            claim for claim in planning.superseded(job_table) if self._executors.can_stop(claim)
        ]

    def _feasible(self, job_table: JobTable) -> list[JobRequest]:
        wishes = self._wishes(job_table)
        untried = (wish for wish in wishes if not self._claiming.is_through_with(wish))
        return [wish for wish in untried if not self._obstacle(job_table, wish)]

    def _wishes(self, job_table: JobTable) -> list[JobRequest]:
        all_here = self._options.runs_all_here
        return planning.wishes(job_table, self._machine.has_device, all_here=all_here)

    def _obstacle(self, job_table: JobTable, wish: JobRequest) -> str | None:
        """Why this process leaves a job to another."""
        lane = wish.lane
        if wish.executor != LOCAL:
            if lane.executor not in self._options.offer.executors:
                return f"{lane.name} runs on {lane.executor}, which was not offered."
            needs = (job_table.judge.of(need) for need in wish.verdict.task.needs)
            is_unsound = any(need.is_makeshift for need in needs)
            return f"{lane.name} waits for real results of what it needs." if is_unsound else None
        if LOCAL not in self._options.offer.executors:
            return f"{lane.name} is left to a machine that runs local lanes."
        if not lane.run:
            return f"{lane.name} has no command, only a workflow."
        if not self._machine.can_run(lane):
            return (
                f"{lane.name} has not run, since this machine lacks its {lane.accelerator} device."
            )
        return None

    @property
    def _is_reporter(self) -> bool:
        return why_not_reporter(self._test_plan) is None

    def _wait(self, job_table: JobTable) -> bool:
        """False if there is nothing more to wait for."""
        clock = self._context.clock
        if self._machine.claims:
            self._wait_for_machine()
            return True
        claims = _claims_awaited(job_table)
        # If whoever is starting these has died, they will be ours in a minute.
        starting = [c for c in claims if c.executor != LOCAL and not c.handle and self._is_reporter]
        is_queued = self._is_reporter and bool(self._feasible(job_table))
        if not (starting or ((claims or is_queued) and clock.now() < self._deadline)):
            return False
        names = listed(map(about, starting or claims), 3) or "a lane's other runs"
        self._context.progress.working(f"Waiting for {names}")
        clock.sleep(self._pause)
        self._pause = min(2 * self._pause, 5 if starting else _SECONDS_BETWEEN_LOOKS / 2)
        return True

    def _wait_for_machine(self) -> None:
        for attempt in self._machine.wait(_SECONDS_BETWEEN_LOOKS).values():
            self._executors.learn(attempt)

    def _report(self, job_table: JobTable, done: list[str]) -> CiReport:
        notes = [*notes_about(job_table.test_plan), *self._publisher.notes]
        wishes, queued = self._wishes(job_table), []
        if wishes and (refusal := why_not_reporter(job_table.test_plan)):
            notes.append(f"{refusal} So the missing jobs are left to them.")
        else:
            notes += filter(None, (self._obstacle(job_table, wish) for wish in wishes))
            feasible = self._feasible(job_table)
            allowed = planning.within_caps(job_table, feasible)
            if queued := [wish.words for wish in feasible if wish not in allowed]:
                notes.append(f"Held back by max_parallel until a later trigger: {listed(queued)}.")
        here = (wish.lane for wish in wishes if wish.executor == LOCAL)
        return CiReport(
            rows_in_question(job_table.test_plan, job_table.rows),
            tuple(dict.fromkeys(notes)),
            frozenset(self._claiming.new_tickets),
            tuple(dict.fromkeys(done)),
            lacking_device=frozenset(lane.name for lane in here if not self._machine.can_run(lane)),
            is_moving=bool(queued or _claims_awaited(job_table)),
        )


def _claims_awaited(job_table: JobTable) -> list[JobLease]:
    rows = rows_in_question(job_table.test_plan, job_table.rows)
    verdicts = (verdict for row in rows for verdict in job_table.verdicts_behind(row))
    return [v.claim for v in verdicts if v.claim and v.stage is JobStage.RUNNING]
