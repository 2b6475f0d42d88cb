"""Slurm's command-line clients."""

import os
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from stacktool.ci.executors.output import plain
from stacktool.ci.executors.run_as import JobAccount
from stacktool.errors import ConfigError, RemoteError

_CLIENT_SECONDS = 120
# Other SBATCH_ and SQUEUE_ variables could change what is run, or hide our job from us.
_SETTINGS = (
    *("PATH", "HOME", "LD_LIBRARY_PATH", "SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"),
    *("SBATCH_ACCOUNT", "SBATCH_CONSTRAINT", "SBATCH_PARTITION", "SBATCH_QOS"),
    "SBATCH_RESERVATION",
)
_NO_SUCH_DEVICE = ("Invalid generic resource", "Requested node configuration is not available")
_INVALID_REQUEST = ("Invalid partition", "Invalid account", "Invalid qos", "time limit is invalid")


class NoSuchDeviceError(Exception):
    """No node of the partition has what the job asks for."""


class QueuedJob(NamedTuple):
    """A job as `squeue` lists it."""

    id: str
    state: str
    name: str


class SlurmClient:
    """Runs sbatch, squeue, sacct and scancel, as us or as the jobs' account."""

    def __init__(self, env: Mapping[str, str], account: JobAccount | None = None) -> None:
        self._env = {name: env[name] for name in _SETTINGS if name in env} | {"LC_ALL": "C"}
        self._account = account
        if account:
            self._env.pop("SLURM_JWT", None)  # It is our credential, not the job account's.
            self._env["HOME"] = str(account.home)

    def submit(self, options: Sequence[str], script: str) -> str:
        """The script holds secrets, so it goes by stdin and is in no file of ours."""
        answer = self._attempt("sbatch", "--parsable", *options, stdin=script)
        if answer.returncode == 0:
            # A site's plugin may print before the id, and a cluster's name may follow it.
            return answer.stdout.strip().rpartition("\n")[2].partition(";")[0]
        asks_for_device = any(option.startswith("--gres=") for option in options)
        if asks_for_device and any(words in answer.stderr for words in _NO_SUCH_DEVICE):
            raise NoSuchDeviceError
        if any(words in answer.stderr for words in _INVALID_REQUEST):
            raise ConfigError(
                _failure(answer), "Compare the lane's partition and time limit with `sinfo`."
            )
        raise RemoteError(_failure(answer))

    def by_id(self, job_id: str) -> QueuedJob | None:
        """None once Slurm has forgotten the job, by default five minutes after its end."""
        is_id = job_id.isascii() and job_id.isdigit() and int(job_id) > 0
        return self._find(f"--jobs={job_id}") if is_id else None

    def by_name(self, name: str) -> QueuedJob | None:
        return self._find(f"--name={name}")

    def accounted_state(self, job_id: str, name: str) -> str | None:
        """None also on a cluster that keeps no accounts."""
        options = ("--noheader", "--allocations", "--parsable2", "--format=State,JobName")
        try:
            answer = self._attempt("sacct", *options, f"--jobs={job_id}")
        except (ConfigError, RemoteError):
            return None
        rows = (line.partition("|") for line in answer.stdout.splitlines())
        return next((state.partition(" ")[0] for state, _, found in rows if found == name), None)

    def cancel(self, job_id: str) -> None:
        answer = self._attempt("scancel", "--quiet", job_id)
        if answer.returncode:
            raise RemoteError(_failure(answer))

    def _find(self, selector: str) -> QueuedJob | None:
        options = ("--noheader", "--all", "--states=all", "--sort=i", "--format=%i|%T|%j")
        answer = self._attempt("squeue", *options, selector)
        if answer.returncode and "Invalid job id" not in answer.stderr:
            raise RemoteError(_failure(answer))
        rows = (line.split("|", 2) for line in answer.stdout.splitlines())
        return next((QueuedJob(*row) for row in rows if len(row) == 3), None)

    def _attempt(self, *command: str, stdin: str = "") -> subprocess.CompletedProcess[str]:
        account = self._account
        if not shutil.which(command[0], path=self._env.get("PATH", os.defpath)):
            raise ConfigError(
                f"{command[0]} was not found on PATH.",
                "Run Slurm lanes from one of the cluster's login nodes.",
            )
        try:
            answer = subprocess.run(
                account.command(*command, env=self._env) if account else command,
                input=stdin,
                cwd="/" if account else None,
                env=account.launch_env if account else self._env,
                capture_output=True,
                encoding="utf-8",
                errors="surrogateescape",
                timeout=_CLIENT_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise RemoteError(f"{command[0]} did not answer in {_CLIENT_SECONDS} s.") from None
        except OSError as error:
            raise ConfigError(f"{command[0]} could not be run: {error}") from None
        answer.args = command
        return answer


def _failure(answer: subprocess.CompletedProcess[str]) -> str:
    return f"{answer.args[0]} failed:\n{plain(answer.stderr).strip()}"
