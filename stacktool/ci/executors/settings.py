"""What this machine's operator lets jobs do. The repository has no say in it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stacktool.ci.executors.run_as import JobAccount
from stacktool.git.clone import Clone
from stacktool.model.settings.lanes import EXECUTORS


@dataclass(frozen=True)
class ExecutorSettings:
    """Which executors this process may start jobs on, and how."""

    executors: tuple[str, ...] = EXECUTORS
    passed_names: tuple[str, ...] = ()  # variables that a lane sees if it declares them
    jobs: int = 4  # at a time, on this machine
    run_as: str | None = None  # the account of local and Slurm jobs, if not ours
    forced_names: tuple[str, ...] = ()  # of `passed_names`, those that every lane is to see

    def account(self, env: Mapping[str, str]) -> JobAccount | None:
        return JobAccount.named(self.run_as, env) if self.run_as else None


def executor_settings(
    clone: Clone,
    executors: Sequence[str] = (),
    names: Sequence[str] = (),
    jobs: int = ExecutorSettings.jobs,
) -> ExecutorSettings:
    """The given options, with defaults from the user's git config."""

    def setting(key: str) -> list[str]:
        return [word for value in clone.all_values(key) for word in re.findall(r"[^\s,]+", value)]

    allowed = executors or setting("stacktool.ciexecutors") or EXECUTORS
    passed = (*setting("stacktool.cienv"), *names)
    return ExecutorSettings(tuple(allowed), passed, jobs, forced_names=tuple(names))
