"""Running a job on a Slurm cluster, through a folder that its nodes share with this machine."""

import contextlib
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from stacktool.ci.executors.account import Account
from stacktool.ci.executors.environment import job_environment, passed_variables
from stacktool.ci.executors.jobs import Ending, Job, JobOutcome, over_time
from stacktool.ci.executors.slurm_client import NoSuchDeviceError, SlurmClient
from stacktool.ci.executors.slurm_folder import NAME_PREFIX, JobFolder, remove_old_folders
from stacktool.ci.executors.slurm_request import gres_of, options_for, script_for
from stacktool.errors import ConfigError
from stacktool.git.clone import Clone

# Under a home folder. Not XDG_CACHE_HOME, which clusters often put on each node's own disk.
USUAL_DIR = Path(".cache", "stacktool", "slurm")
_NEVER_QUEUED = "0"  # the id of a job that no node could run; `poll` says why

_STOPPED_BY_SLURM = {
    "CANCELLED": (Ending.CANCELLED, "cancelled"),
    "OUT_OF_MEMORY": (Ending.FAILED, "ran out of memory"),
    "NODE_FAIL": (Ending.LOST, "its node was lost"),
    "BOOT_FAIL": (Ending.LOST, "its node did not start"),
    "PREEMPTED": (Ending.LOST, "another job took its node"),
    "DEADLINE": (Ending.LOST, "it could not start before the cluster's deadline"),
}
_FINAL_STATES = {"COMPLETED", "FAILED", "TIMEOUT", *_STOPPED_BY_SLURM}
_ENDED = re.compile(r"(timeout|[0-9]{1,3}) ([0-9]{1,12})")


class SlurmExecutor:
    def __init__(
        self,
        clone: Clone,
        env: Mapping[str, str],
        passed_names: Collection[str],
        shared_dir: Path,
        account: Account | None = None,
        account_dir: Path | None = None,
    ) -> None:
        """New jobs run as `account`, in `account_dir`. Our notes on them stay in `shared_dir`."""
        self._clone = clone
        self._env = env
        self._account = account
        self._account_dir = account_dir
        self._passed = passed_variables(env, passed_names)
        self._shared_dir = shared_dir.resolve()

    def start(self, job: Job, tag: str) -> str:
        """The job's id. One tag is one job, so a retry needs a new tag."""
        from filelock import FileLock

        folder = self._folder(tag)
        try:
            remove_old_folders(self._shared_dir, self._env)
            folder.path.mkdir(parents=True, exist_ok=True)
            with FileLock(folder.path / "lock"):
                job_id = self._earlier_id(folder) or self._submit(job, folder)
                folder.write("id", job_id)
        except OSError as error:
            raise ConfigError(
                f"Slurm's shared folder {folder.job_path.parent} cannot be used: "
                f"{error.strerror or error}.",
                "Choose a folder that this machine and the nodes can all write to.",
            ) from None
        return job_id

    def find(self, tag: str) -> str | None:
        """The id of a job that was started, even if `start` did not live to return it."""
        folder = self._folder(tag)
        job_id = self._earlier_id(folder)
        if job_id and not folder.read("id"):
            folder.write("id", job_id)
        return job_id

    def poll(self, job: Job, tag: str, job_id: str) -> JobOutcome | None:
        """None while the job is queued or running."""
        folder = self._folder(tag)
        is_its_folder = folder.read("id") == job_id
        if is_its_folder and (saved := folder.saved_outcome()):
            return saved
        queued = self._slurm(folder).by_id(job_id)
        # A cluster that was reset gives its ids out again.
        state = queued.state if queued and queued.name.startswith(folder.path.name) else None
        if state is not None and state not in _FINAL_STATES:
            return None
        if not is_its_folder:
            return JobOutcome(Ending.LOST, f"the folder of Slurm job {job_id} is gone", 0)
        folder.refresh()
        state = state or self._slurm(folder).accounted_state(job_id, folder.read("name"))
        outcome = _judge(job, folder, state)
        # Another process may have concluded, and removed the reports while we were reading.
        if saved := folder.saved_outcome():
            return saved
        folder.conclude(outcome)
        return outcome

    def cancel(self, job_id: str, tag: str) -> None:
        """Leaves alone a job that has ended, or that stacktool did not start."""
        slurm = self._slurm(self._folder(tag))
        queued = slurm.by_id(job_id)
        if queued and queued.name.startswith(NAME_PREFIX) and queued.state not in _FINAL_STATES:
            slurm.cancel(job_id)

    def _folder(self, tag: str) -> JobFolder:
        return JobFolder.of(self._shared_dir, tag, self._env)

    def _slurm(self, folder: JobFolder) -> SlurmClient:
        return SlurmClient(self._env, folder.account)

    def _earlier_id(self, folder: JobFolder) -> str | None:
        if job_id := folder.read("id"):
            return job_id
        name = folder.read("name")
        queued = self._slurm(folder).by_name(name) if name else None
        return queued.id if queued else folder.read("started") or None

    def _submit(self, job: Job, folder: JobFolder) -> str:
        if account := self._account:
            account.check()
            folder.lend(account, self._account_dir or account.home / USUAL_DIR)
        folder.workspace.remove()
        notes = folder.workspace.fill(self._clone, job.commit)
        folder.begin_log("".join(f"{note}\n" for note in notes))
        folder.write("emulated", "")
        # Slurm may still remember a job of this tag whose folder was removed.
        folder.write("name", f"{folder.path.name}-{os.urandom(4).hex()}")
        with contextlib.suppress(NoSuchDeviceError):
            return self._sbatch(job, folder)
        if job.emulate is None:
            folder.conclude(JobOutcome(Ending.NO_DEVICE, f"no Slurm node offers {gres_of(job)}", 0))
            return _NEVER_QUEUED
        folder.write("emulated", "yes")
        return self._sbatch(replace(job, command=job.emulate, accelerator="cpu", gres=None), folder)

    def _sbatch(self, job: Job, folder: JobFolder) -> str:
        env = job_environment(job, self._passed, folder.workspace.variables)
        options = options_for(job, folder.read("name"), folder.job_path)
        return self._slurm(folder).submit(options, script_for(job, folder.job_path, env))


def _judge(job: Job, folder: JobFolder, state: str | None) -> JobOutcome:
    """Slurm's word comes first, since a command that Slurm stops also seems to fail."""
    ended = _ENDED.fullmatch(folder.read("ended"))
    seconds = int(ended[2]) / 1000 if ended else 0
    if state in _STOPPED_BY_SLURM:
        outcome = JobOutcome(*_STOPPED_BY_SLURM[state], seconds)
    elif state == "TIMEOUT" or (ended and ended[1] == "timeout"):
        outcome = JobOutcome(Ending.TIMED_OUT, over_time(job), seconds or job.timeout_minutes * 60)
    elif ended:
        outcome = folder.workspace.outcome(int(ended[1]), seconds)
    elif folder.read("started"):
        outcome = JobOutcome(Ending.LOST, "its Slurm job ended without a result", 0)
    else:
        outcome = JobOutcome(
            Ending.LOST, f"it never began; can the nodes see {folder.job_path.parent}?", 0
        )
    is_emulated = bool(folder.read("emulated"))
    device = None if is_emulated else gres_of(job)
    return replace(outcome, is_emulated=is_emulated, device=device, tail=folder.tail())
