"""Apply: claiming jobs, starting each once, and putting their results on record.

The order is claim, look again, start, note the run, record its result, drop the claim. Whoever
finds that sequence broken off can carry it on.
"""

import random
from collections.abc import Sequence
from dataclasses import replace

from stacktool.ci import planning
from stacktool.ci.executors.jobs import Ending
from stacktool.ci.executors.launch import LONGEST_LEASE_SECONDS, Executors, Launch
from stacktool.ci.executors.machine import Machine
from stacktool.ci.job_table import JobTable
from stacktool.ci.jobs import has_fitting_ticket, is_for_emulation, job_for, new_claim
from stacktool.ci.planning import JobRequest
from stacktool.ci.records import JobLease, JobResult
from stacktool.ci.results import ResultStore, StoredResult, Write
from stacktool.ci.verdicts import JobStage
from stacktool.context import Context
from stacktool.errors import StacktoolError
from stacktool.model.settings.lanes import LOCAL

_SECONDS_TO_START = 60
_SECONDS_FOR_EACH_START = 5
_LOCAL_LEASE_SECONDS = 900  # renewed while the job runs
_SECONDS_IN_A_QUEUE = 86400
_SECONDS_TO_BE_LISTED = 5


class Claiming:
    """Each move returns whether it wrote, which calls for another look."""

    def __init__(
        self, context: Context, executors: Executors, machine: Machine, holder: str
    ) -> None:
        self._context = context
        self._executors = executors
        self._machine = machine
        self._holder = holder
        # By key: the claims that we made, or may have, and have yet to act on.
        self._intended: dict[str, tuple[JobLease, JobRequest]] = {}
        self._maybe_started: set[str] = set()  # tickets
        self._unnoted: dict[str, JobLease] = {}  # started, but GitHub's claim may not say so
        self._own_tickets: set[str] = set()
        self._run_to_end: set[str] = set()  # keys
        self.refusals: dict[str, StacktoolError] = {}  # by key
        self.new_tickets: set[str] = set()
        self.done: list[str] = []

    def is_through_with(self, wish: JobRequest) -> bool:
        """Only a retry follows our own run. A result that expires at once would never end."""
        key, is_retry = (
            wish.verdict.task.key,
            wish.verdict.stage is JobStage.DUE and wish.verdict.last,
        )
        return key in self.refusals or (key in self._run_to_end and not is_retry)

    def collect(self, job_table: JobTable) -> bool:
        claims = [c for key in job_table.finished if (c := job_table.shelves.claims[key].record)]
        writes = {}
        for claim in claims:
            stored, result = (
                job_table.shelves.results.get(claim.name),
                job_table.judge.results[claim.name],
            )
            self.new_tickets.add(claim.ticket)
            if claim.ticket in self._own_tickets:
                self._run_to_end.add(claim.name)
            if job_table.finished[claim.name].end is Ending.LOST:
                self._executors.cancel(job_table.test_plan, claim)
            if not (stored and stored.trusted == result):
                writes[claim.name] = [Write(JobResult, claim.name, _oid(stored), result)]
        if job_table.test_plan.policy.reporters:
            # The claim must stay until the result counts, or a kill would lose the run.
            self._store(job_table).write(*writes.values())
            writes = {}
        self._executors.remove_tags(job_table.test_plan, claims)
        self._store(job_table).write(
            *(
                [*writes.get(claim.name, ()), _write(job_table, claim.name, None)]
                for claim in claims
            )
        )
        for attempt in job_table.finished.values():
            self._executors.forget(attempt)
        return bool(claims)

    def cancel(self, job_table: JobTable, claims: Sequence[JobLease]) -> bool:
        started = []
        for claim in claims:
            is_noted = claim.handle and job_table.shelves.claims[claim.name].counts
            if (
                handle := claim.handle
                if is_noted
                else self._executors.find(job_table.test_plan, claim)
            ):
                started.append(replace(claim, handle=handle))
                self._executors.cancel(job_table.test_plan, started[-1])
        self._executors.remove_tags(job_table.test_plan, started)
        self._store(job_table).write(*([_write(job_table, claim.name, None)] for claim in claims))
        self.done += [f"cancel {about(claim)}" for claim in claims]
        return bool(claims)

    def claim(self, job_table: JobTable, wishes: Sequence[JobRequest]) -> bool:
        now = self._context.clock.now()
        to_start = _SECONDS_TO_START + _SECONDS_FOR_EACH_START * len(wishes)
        writes = []
        for wish in wishes:
            task, is_local = wish.verdict.task, wish.executor == LOCAL
            lease = _LOCAL_LEASE_SECONDS if is_local else min(to_start, LONGEST_LEASE_SECONDS / 2)
            claim = new_claim(
                task,
                wish.row.subject.number,
                executor=wish.executor,
                holder=self._holder,
                expires=now + lease,
                round=wish.verdict.round,
                purpose=wish.purpose,
                emulates=not is_local and wish.verdict.is_due_for_emulation,
            )
            orphan = _claim_on(job_table, task.key)
            is_alike = orphan and is_for_emulation(orphan) == is_for_emulation(claim)
            if orphan and is_alike and not is_local and has_fitting_ticket(orphan):
                claim = replace(claim, ticket=orphan.ticket)
                self._maybe_started.add(claim.ticket)
            self._intended[task.key] = (claim, wish)
            self._own_tickets.add(claim.ticket)
            writes.append([_write(job_table, task.key, claim)])
        return bool(self._store(job_table).write(*writes))

    def start(self, job_table: JobTable) -> bool:
        """Those of our claims that have held. Another process may have been quicker."""
        self._intended = {
            key: pair
            for key, pair in self._intended.items()
            if _claim_on(job_table, key) == pair[0]
        }
        if self._give_way(job_table):
            return True
        launches = []
        for key, (claim, wish) in list(self._intended.items()):
            task = wish.verdict.task
            passes = job_table.judge.passes_needed_by(task)
            if claim.executor == LOCAL:
                self._machine.start(claim, task, passes, self._executors.keep, wish.aside)
                self.done.append(f"run {wish.words}")
                del self._intended[key]
            else:
                launches.append(Launch(claim, task.lane, job_for(task, passes)))
        unstarted = self._not_yet_started(job_table, launches)
        self._maybe_started |= {launch.claim.ticket for launch in unstarted}
        for claim, handle in self._executors.start(job_table.test_plan, unstarted):
            if isinstance(handle, StacktoolError):
                self.refusals[claim.name] = handle
            else:
                self._started(claim, handle)
        return self._note_runs(job_table) | self._give_way(job_table)

    def tend_local_jobs(self, job_table: JobTable) -> bool:
        """Stops those whose claim has gone, and renews the others' before they expire."""
        now, writes = self._context.clock.now(), []
        for claim in self._machine.claims:
            stored = _claim_on(job_table, claim.name)
            if stored is None or stored.ticket != claim.ticket:
                self._machine.stop(claim)
            elif stored.expires - now < _LOCAL_LEASE_SECONDS * 2 / 3:
                renewed = replace(stored, expires=now + _LOCAL_LEASE_SECONDS)
                writes.append([_write(job_table, claim.name, renewed)])
        return bool(self._store(job_table).write(*writes))

    def _give_way(self, job_table: JobTable) -> bool:
        """Drops our claims on jobs that were refused, or that another has run or crowded out."""
        dropped, is_crowded = [], False
        for key, (claim, wish) in self._intended.items():
            now = job_table.judge.of(wish.verdict.task)
            has_moved_on = (now.round, now.attempts) != (claim.round, wish.verdict.attempts)
            lacks_needs = len(job_table.judge.passes_needed_by(now.task)) < len(now.task.needs)
            is_surplus = claim.ticket not in self._maybe_started and planning.is_over_cap(
                job_table, wish.lane
            )
            is_crowded |= is_surplus
            if key in self.refusals or has_moved_on or lacks_needs or is_surplus:
                dropped.append(key)
        self._store(job_table).write(*([_write(job_table, key, None)] for key in dropped))
        for key in dropped:
            del self._intended[key]
        if is_crowded:  # The other may have given way too, and must not meet us again.
            self._context.clock.sleep(random.uniform(0, 2))
        return bool(dropped)

    def _not_yet_started(self, job_table: JobTable, launches: Sequence[Launch]) -> list[Launch]:
        """A start whose answer was lost is looked for twice, since GitHub lists runs late."""
        for pause in (0, _SECONDS_TO_BE_LISTED):
            for claim, _, _ in launches:
                if claim.ticket in self._maybe_started and claim.name in self._intended:
                    self._context.clock.sleep(pause)
                    pause = 0
                    result = job_table.judge.results.get(claim.name)
                    recorded = [a.run_id for a in (result.attempts if result else ()) if a.run_id]
                    if handle := self._executors.find(job_table.test_plan, claim, recorded):
                        self._started(claim, handle)
        return [launch for launch in launches if launch.claim.name in self._intended]

    def _started(self, claim: JobLease, handle: str) -> None:
        wish = self._intended.pop(claim.name)[1]
        allowed = wish.lane.timeout_minutes * 60 + _SECONDS_IN_A_QUEUE
        expires = self._context.clock.now() + allowed
        self._unnoted[claim.name] = replace(claim, handle=handle, expires=expires)
        self.done.append(f"start {wish.words}")

    def _note_runs(self, job_table: JobTable) -> bool:
        writes = []
        for key, started in self._unnoted.items():
            stored = _claim_on(job_table, key)
            is_same_job = stored is not None and stored.ticket == started.ticket
            is_noted = stored and stored.handle and job_table.shelves.claims[key].counts
            if is_same_job and not is_noted:
                writes.append([_write(job_table, key, started)])
            else:  # Perhaps we were so slow that another took the job over, or cancelled it.
                self._executors.cancel(job_table.test_plan, started, unless_also=stored)
        self._store(job_table).write(*writes)
        self._unnoted.clear()
        return bool(writes)

    def _store(self, job_table: JobTable) -> ResultStore:
        return ResultStore(
            self._context, job_table.test_plan.repository.id, job_table.test_plan.policy
        )


def about(claim: JobLease) -> str:
    return f"{claim.title} for #{claim.pr}" if claim.pr else claim.title


def _claim_on(job_table: JobTable, key: str) -> JobLease | None:
    stored = job_table.shelves.claims.get(key)
    return stored.record if stored else None


def _write(job_table: JobTable, key: str, claim: JobLease | None) -> Write:
    stored = job_table.shelves.claims.get(key)
    return Write(JobLease, key, _oid(stored), claim)


def _oid(stored: StoredResult[JobLease] | StoredResult[JobResult] | None) -> str | None:
    return stored.oid if stored else None
