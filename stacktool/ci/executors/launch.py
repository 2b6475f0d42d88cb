"""One way to start, follow and stop a claimed job, wherever it runs."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stacktool.ci.executors.jobs import Ending, Job, JobOutcome
from stacktool.ci.executors.machine import Offer
from stacktool.ci.jobs import attempt_of, has_fitting_ticket
from stacktool.ci.records import VERSION, JobAttempt, JobLease
from stacktool.ci.results import StoredResult
from stacktool.ci.test_plan import TestPlan
from stacktool.context import Context
from stacktool.errors import RemoteError, StacktoolError, UsageError
from stacktool.model.decoding import decoded
from stacktool.model.settings.lanes import ACTIONS, LOCAL, SLURM, Lane
from stacktool.state.files import read_state, write_state

if TYPE_CHECKING:
    from stacktool.ci.executors.actions import OnActions
    from stacktool.ci.executors.slurm import SlurmExecutor

# Of a claim that names no run. One that reaches further was not made by stacktool.
LONGEST_LEASE_SECONDS = 3600
_MOST_ASKED_SINGLY = 3  # runs; for more, one listing is cheaper


class Launch(NamedTuple):
    claim: JobLease
    lane: Lane
    job: Job


class Executors:
    def __init__(
        self, context: Context, offer: Offer | None = None, *, insists: bool = False
    ) -> None:
        """Unless it `insists`, a run that cannot be asked about counts as still going."""
        self._context = context
        self._offer = offer or Offer()
        self._insists = insists
        self._endings: dict[str, JobAttempt] = {}

    def start(
        self, test_plan: TestPlan, launches: Sequence[Launch]
    ) -> Iterator[tuple[JobLease, str | StacktoolError]]:
        """Yields each job's handle, or else why it certainly did not start."""
        tagged = [(claim, lane) for claim, lane, _ in launches if lane.by_tag]
        for claim, lane, job in launches:
            try:
                if lane.executor == SLURM:
                    yield claim, self._slurm().start(job, claim.ticket)
                elif not lane.by_tag:
                    yield claim, self._actions(test_plan).dispatch(claim, lane, job)
            except StacktoolError as error:
                if not _is_definite(error):
                    raise
                yield claim, error
        if tagged:
            handles = self._actions(test_plan).push_tags(tagged)
            yield from zip((claim for claim, _ in tagged), handles, strict=True)

    def find(
        self, test_plan: TestPlan, claim: JobLease, recorded_runs: Collection[int] = ()
    ) -> str | None:
        """The handle of a job that was started, though its claim does not say so."""
        lane = test_plan.policy.lanes.get(claim.lane)
        if lane is None or lane.executor != claim.executor or not has_fitting_ticket(claim):
            return None
        if lane.executor == ACTIONS:
            return self._actions(test_plan).find(claim, lane, recorded_runs)
        return self._slurm().find(claim.ticket) if lane.executor == SLURM else None

    def endings_of(
        self, test_plan: TestPlan, claimed: Mapping[str, StoredResult[JobLease]]
    ) -> dict[str, JobAttempt]:
        """By key, of those that have ended."""
        records = filter(None, (stored.trusted for stored in claimed.values()))
        unknown = [c for c in records if c.executor == ACTIONS and c.ticket not in self._endings]
        going: set[str] = set()
        if len(unknown) > _MOST_ASKED_SINGLY:
            from stacktool.ci.executors.actions import still_going

            actions, now = self._context.github.actions, self._context.clock.now()
            going = still_going(actions, test_plan.repository.id.host, unknown, now)
        return {
            key: attempt
            for key, stored in sorted(claimed.items())
            if not (stored.record and stored.record.ticket in going)
            and (attempt := self._ending_of(test_plan, stored))
        }

    def _ending_of(self, test_plan: TestPlan, stored: StoredResult[JobLease]) -> JobAttempt | None:
        claim = stored.record
        if claim is None or not has_fitting_ticket(claim):
            return None
        if claim.executor == LOCAL:
            is_orphan = claim.holder_has_died(self._context)
            return self._kept(claim) if is_orphan else self._endings.get(claim.ticket)
        if not (stored.counts and claim.handle):
            return None
        if claim.ticket not in self._endings and (attempt := self._poll(test_plan, claim)):
            self._endings[claim.ticket] = attempt
        return self._endings.get(claim.ticket)

    def can_stop(self, claim: JobLease) -> bool:
        """Only a machine that shares its folder can reach a Slurm job."""
        return claim.executor != SLURM or not claim.handle or self._slurm_id(claim) is not None

    def cancel(
        self, test_plan: TestPlan, claim: JobLease, unless_also: JobLease | None = None
    ) -> None:
        """A local job is stopped by its own process, which sees that its claim has gone."""
        if claim.executor == ACTIONS:
            self._actions(test_plan).cancel(claim, unless_also)
        job_id = self._slurm_id(claim) if claim.executor == SLURM else None
        if job_id and not (unless_also and unless_also.handle == job_id):
            self._slurm().cancel(job_id, claim.ticket)

    def remove_tags(self, test_plan: TestPlan, claims: Sequence[JobLease]) -> None:
        if on_actions := [claim for claim in claims if claim.executor == ACTIONS]:
            self._actions(test_plan).remove_tags(on_actions)

    def learn(self, attempt: JobAttempt) -> None:
        """Of a job that this process ran."""
        self._endings[attempt.ticket] = attempt

    def keep(self, attempt: JobAttempt) -> None:
        """Until it is on GitHub, so that a kill does not cost the run."""
        path = self._kept_path(attempt.ticket)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_state(path, {"version": VERSION, **asdict(attempt)})

    def forget(self, attempt: JobAttempt) -> None:
        self._kept_path(attempt.ticket).unlink(missing_ok=True)

    def _kept(self, claim: JobLease) -> JobAttempt | None:
        with suppress(TypeError, ValueError):
            return decoded(JobAttempt, read_state(self._kept_path(claim.ticket)))
        return None

    def _kept_path(self, ticket: str) -> Path:
        return self._context.state_dir / "ci" / "finished" / f"{ticket}.json"

    def _poll(self, test_plan: TestPlan, claim: JobLease) -> JobAttempt | None:
        now = self._context.clock.now()
        try:
            if claim.executor == ACTIONS:
                attempt = self._actions(test_plan).poll(claim)
            else:
                attempt = self._poll_slurm(test_plan, claim, now)
        except (RemoteError, UsageError):
            if self._insists:
                raise
            return None
        if attempt is None and now >= claim.expires:
            overdue = JobOutcome(Ending.LOST, "no result came within a day of its time limit", 0)
            return attempt_of(claim, overdue, claim.expires)
        return attempt

    def _poll_slurm(self, test_plan: TestPlan, claim: JobLease, now: float) -> JobAttempt | None:
        if (job_id := self._slurm_id(claim)) is None:
            return None
        job = Job(claim.title, claim.commit, "")
        if lane := test_plan.policy.lanes.get(claim.lane):
            job = replace(job, accelerator=lane.accelerator, devices=lane.devices, gres=lane.gres)
            job = replace(job, timeout_minutes=lane.timeout_minutes)
        outcome = self._slurm().poll(job, claim.ticket, job_id)
        return attempt_of(claim, outcome, now) if outcome else None

    def _actions(self, test_plan: TestPlan) -> "OnActions":
        from stacktool.ci.executors.actions import OnActions

        return OnActions(self._context, test_plan)

    def _slurm(self) -> "SlurmExecutor":
        from stacktool.ci.executors.slurm import SlurmExecutor

        clone, offer = self._context.clone, self._offer
        env, chosen = clone.runner.env, clone.settings.get("stacktool.slurmjobdir")
        account, job_dir = offer.account(env), Path(chosen).expanduser() if chosen else None
        return SlurmExecutor(clone, env, offer.passed_names, self._slurm_dir, account, job_dir)

    def _slurm_id(self, claim: JobLease) -> str | None:
        from stacktool.ci.executors.slurm_folder import JobFolder

        # A workstation may share the cluster's home folders, and yet have no way to ask it.
        env = self._context.clone.runner.env
        if not shutil.which("squeue", path=env.get("PATH", os.defpath)):
            return None
        return JobFolder.of(self._slurm_dir, claim.ticket, env).read("id") or None

    @property
    def _slurm_dir(self) -> Path:
        """Never in the clone: test runners look for settings in the folders above a checkout."""
        from stacktool.ci.executors.slurm import USUAL_DIR

        clone = self._context.clone
        if chosen := clone.settings.get("stacktool.slurmdir"):
            return Path(chosen).expanduser()
        return Path(clone.runner.env.get("HOME") or Path.home(), USUAL_DIR)


def _is_definite(error: StacktoolError) -> bool:
    from stacktool.github.actions import DispatchRefusedError

    return isinstance(error, DispatchRefusedError | UsageError)
