"""One way to start, follow and stop a claimed job, wherever it runs."""

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from stacktool.ci import holders
from stacktool.ci.jobs import attempt_of, has_fitting_ticket
from stacktool.ci.machine import Offer
from stacktool.ci.records import VERSION, Attempt, Claim
from stacktool.ci.running.jobs import Ending, Job, Outcome
from stacktool.ci.scenes import Scene
from stacktool.ci.store import Stored
from stacktool.errors import RemoteError, StacktoolError, UsageError
from stacktool.model.decoding import decoded
from stacktool.model.lanes import ACTIONS, LOCAL, SLURM, Lane
from stacktool.repo.context import Context
from stacktool.repo.state_files import read_state, write_state

if TYPE_CHECKING:
    from stacktool.ci.on_actions import OnActions
    from stacktool.ci.running.slurm import SlurmExecutor

# Of a claim that names no run. One that reaches further was not made by stacktool.
LONGEST_LEASE_SECONDS = 3600
_MOST_ASKED_SINGLY = 3  # runs; for more, one listing is cheaper


class Launch(NamedTuple):
    claim: Claim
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
        self._endings: dict[str, Attempt] = {}

    def start(
        self, scene: Scene, launches: Sequence[Launch]
    ) -> Iterator[tuple[Claim, str | StacktoolError]]:
        """Yields each job's handle, or else why it certainly did not start."""
        tagged = [(claim, lane) for claim, lane, _ in launches if lane.by_tag]
        for claim, lane, job in launches:
            try:
                if lane.executor == SLURM:
                    yield claim, self._slurm().start(job, claim.ticket)
                elif not lane.by_tag:
                    yield claim, self._actions(scene).dispatch(claim, lane, job)
            except StacktoolError as error:
                if not _is_definite(error):
                    raise
                yield claim, error
        if tagged:
            handles = self._actions(scene).push_tags(tagged)
            yield from zip((claim for claim, _ in tagged), handles, strict=True)

    def find(self, scene: Scene, claim: Claim, recorded_runs: Collection[int] = ()) -> str | None:
        """The handle of a job that was started, though its claim does not say so."""
        lane = scene.policy.lanes.get(claim.lane)
        if lane is None or lane.executor != claim.executor or not has_fitting_ticket(claim):
            return None
        if lane.executor == ACTIONS:
            return self._actions(scene).find(claim, lane, recorded_runs)
        return self._slurm().find(claim.ticket) if lane.executor == SLURM else None

    def endings_of(self, scene: Scene, claimed: Mapping[str, Stored[Claim]]) -> dict[str, Attempt]:
        """By key, of those that have ended."""
        records = filter(None, (stored.trusted for stored in claimed.values()))
        unknown = [c for c in records if c.executor == ACTIONS and c.ticket not in self._endings]
        going: set[str] = set()
        if len(unknown) > _MOST_ASKED_SINGLY:
            from stacktool.ci.on_actions import still_going

            actions, now = self._context.github.actions, self._context.clock.now()
            going = still_going(actions, scene.repository.id.host, unknown, now)
        return {
            key: attempt
            for key, stored in sorted(claimed.items())
            if not (stored.record and stored.record.ticket in going)
            and (attempt := self._ending_of(scene, stored))
        }

    def _ending_of(self, scene: Scene, stored: Stored[Claim]) -> Attempt | None:
        claim = stored.record
        if claim is None or not has_fitting_ticket(claim):
            return None
        if claim.executor == LOCAL:
            is_orphan = holders.has_died(self._context, claim.holder)
            return self._kept(claim) if is_orphan else self._endings.get(claim.ticket)
        if not (stored.counts and claim.handle):
            return None
        if claim.ticket not in self._endings and (attempt := self._poll(scene, claim)):
            self._endings[claim.ticket] = attempt
        return self._endings.get(claim.ticket)

    def can_stop(self, claim: Claim) -> bool:
        """Only a machine that shares its folder can reach a Slurm job."""
        return claim.executor != SLURM or not claim.handle or self._slurm_id(claim) is not None

    def cancel(self, scene: Scene, claim: Claim, unless_also: Claim | None = None) -> None:
        """A local job is stopped by its own process, which sees that its claim has gone."""
        if claim.executor == ACTIONS:
            self._actions(scene).cancel(claim, unless_also)
        job_id = self._slurm_id(claim) if claim.executor == SLURM else None
        if job_id and not (unless_also and unless_also.handle == job_id):
            self._slurm().cancel(job_id, claim.ticket)

    def remove_tags(self, scene: Scene, claims: Sequence[Claim]) -> None:
        if on_actions := [claim for claim in claims if claim.executor == ACTIONS]:
            self._actions(scene).remove_tags(on_actions)

    def learn(self, attempt: Attempt) -> None:
        """Of a job that this process ran."""
        self._endings[attempt.ticket] = attempt

    def keep(self, attempt: Attempt) -> None:
        """Until it is on GitHub, so that a kill does not cost the run."""
        path = self._kept_path(attempt.ticket)
        path.parent.mkdir(parents=True, exist_ok=True)
        write_state(path, {"version": VERSION, **asdict(attempt)})

    def forget(self, attempt: Attempt) -> None:
        self._kept_path(attempt.ticket).unlink(missing_ok=True)

    def _kept(self, claim: Claim) -> Attempt | None:
        with suppress(TypeError, ValueError):
            return decoded(Attempt, read_state(self._kept_path(claim.ticket)))
        return None

    def _kept_path(self, ticket: str) -> Path:
        return self._context.state_dir / "ci" / "finished" / f"{ticket}.json"

    def _poll(self, scene: Scene, claim: Claim) -> Attempt | None:
        now = self._context.clock.now()
        try:
            if claim.executor == ACTIONS:
                attempt = self._actions(scene).poll(claim)
            else:
                attempt = self._poll_slurm(scene, claim, now)
        except (RemoteError, UsageError):
            if self._insists:
                raise
            return None
        if attempt is None and now >= claim.expires:
            overdue = Outcome(Ending.LOST, "no result came within a day of its time limit", 0)
            return attempt_of(claim, overdue, claim.expires)
        return attempt

    def _poll_slurm(self, scene: Scene, claim: Claim, now: float) -> Attempt | None:
        if (job_id := self._slurm_id(claim)) is None:
            return None
        job = Job(claim.title, claim.commit, "")
        if lane := scene.policy.lanes.get(claim.lane):
            job = replace(job, accelerator=lane.accelerator, devices=lane.devices, gres=lane.gres)
            job = replace(job, timeout_minutes=lane.timeout_minutes)
        outcome = self._slurm().poll(job, claim.ticket, job_id)
        return attempt_of(claim, outcome, now) if outcome else None

    def _actions(self, scene: Scene) -> "OnActions":
        from stacktool.ci.on_actions import OnActions

        return OnActions(self._context, scene)

    def _slurm(self) -> "SlurmExecutor":
        from stacktool.ci.running.slurm import SlurmExecutor

        clone, offer = self._context.clone, self._offer
        env, chosen = clone.runner.env, clone.settings.get("stacktool.slurmjobdir")
        account, job_dir = offer.account(env), Path(chosen).expanduser() if chosen else None
        return SlurmExecutor(clone, env, offer.passed_names, self._slurm_dir, account, job_dir)

    def _slurm_id(self, claim: Claim) -> str | None:
        from stacktool.ci.running.slurm_folder import JobFolder

        # A workstation may share the cluster's home folders, and yet have no way to ask it.
        env = self._context.clone.runner.env
        if not shutil.which("squeue", path=env.get("PATH", os.defpath)):
            return None
        return JobFolder.of(self._slurm_dir, claim.ticket, env).read("id") or None

    @property
    def _slurm_dir(self) -> Path:
        """Never in the clone: test runners look for settings in the folders above a checkout."""
        from stacktool.ci.running.slurm import USUAL_DIR

        clone = self._context.clone
        if chosen := clone.settings.get("stacktool.slurmdir"):
            return Path(chosen).expanduser()
        return Path(clone.runner.env.get("HOME") or Path.home(), USUAL_DIR)


def _is_definite(error: StacktoolError) -> bool:
    from stacktool.github.actions import DispatchRefusedError

    return isinstance(error, DispatchRefusedError | UsageError)
