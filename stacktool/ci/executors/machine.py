"""This machine, as its operator offers it, and the jobs that are running on it."""

import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent import futures
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

from stacktool.ci.executors import devices
from stacktool.ci.executors.account import Account
from stacktool.ci.executors.local import LocalExecutor
from stacktool.ci.jobs import Passes, attempt_of, job_for, stands_on_emulation
from stacktool.ci.records import JobAttempt, JobLease
from stacktool.ci.tasks import Task
from stacktool.context import Context
from stacktool.git.clone import Clone
from stacktool.model.settings.lanes import EXECUTORS, LOCAL, Lane

# Jobs that end together are reported together.
_SECONDS_FOR_STRAGGLERS = 1


@dataclass(frozen=True)
class Offer:
    """The operator's to say, and never the repository's."""

    executors: tuple[str, ...] = EXECUTORS
    passed_names: tuple[str, ...] = ()  # variables that jobs may see
    jobs: int = 4  # at a time, on this machine
    run_as: str | None = None  # the account of local and Slurm jobs, if not ours

    def account(self, env: Mapping[str, str]) -> Account | None:
        return Account.named(self.run_as, env) if self.run_as else None


def offer_of(
    clone: Clone, executors: Sequence[str] = (), names: Sequence[str] = (), jobs: int = Offer.jobs
) -> Offer:
    """With the operator's standing choices, which `submit --ci` and `land` have no options for."""

    def setting(key: str) -> list[str]:
        return [word for value in clone.all_values(key) for word in re.findall(r"[^\s,]+", value)]

    offered = executors or setting("stacktool.ciexecutors") or EXECUTORS
    return Offer(tuple(offered), (*setting("stacktool.cienv"), *names), jobs)


class _Running(NamedTuple):
    claim: JobLease
    attempt: futures.Future[JobAttempt]
    cancelled: threading.Event


class Machine:
    def __init__(self, context: Context, offer: Offer, pool: futures.ThreadPoolExecutor) -> None:
        clone = context.clone
        self._context = context
        self._offer = offer
        self._pool = pool
        env = clone.runner.env
        account = offer.account(env)
        if account and LOCAL in offer.executors:
            account.check()  # Before any claim, or each job would go on record as lost.
        self._executor = LocalExecutor(clone, env, offer.passed_names, self._relay, account=account)
        self._printing = threading.Lock()
        self._running: dict[str, _Running] = {}
        self._count_devices = cache(lambda kind: len(devices.find(kind, env)))

    @property
    def claims(self) -> list[JobLease]:
        return [running.claim for running in self._running.values()]

    @property
    def room(self) -> int:
        return self._offer.jobs - len(self._running)

    def has_device(self, lane: Lane) -> bool:
        return not lane.uses_accelerator or self._count_devices(lane.accelerator) >= lane.devices

    def can_run(self, lane: Lane) -> bool:
        return bool(lane.emulate) or self.has_device(lane)

    def start(
        self,
        claim: JobLease,
        task: Task,
        passes: Passes,
        keep: Callable[[JobAttempt], None] | None = None,
        aside: str = "",
    ) -> None:
        name = " ".join(filter(None, [f"#{claim.pr}" * bool(claim.pr), task.title, aside]))
        job = replace(job_for(task, passes), name=name)
        cancelled = threading.Event()

        def run() -> JobAttempt:
            self._relay(name, f"[testing {claim.commit[:10]}]")
            attempt = attempt_of(
                claim, self._executor.run(job, cancelled), self._context.clock.now()
            )
            self._relay(name, f"[{attempt.reason}]")
            if stands_on_emulation(task, passes):
                attempt = replace(attempt, emulated=True)
            if keep and not cancelled.is_set():
                keep(attempt)
            return attempt

        self._running[claim.name] = _Running(claim, self._pool.submit(run), cancelled)

    def stop(self, claim: JobLease) -> None:
        self._running.pop(claim.name).cancelled.set()

    def wait(self, seconds: float | None) -> dict[str, JobAttempt]:
        """Until a job ends, or the time is up. Returns those that have ended, by key."""
        attempts = [running.attempt for running in self._running.values()]
        if futures.wait(attempts, seconds, futures.FIRST_COMPLETED).done:
            futures.wait(attempts, _SECONDS_FOR_STRAGGLERS)
        ended = [key for key, running in self._running.items() if running.attempt.done()]
        return {key: self._running.pop(key).attempt.result() for key in ended}

    def _relay(self, name: str, line: str) -> None:
        with self._printing:
            self._context.progress.relay(f"{name} | {line}")


@contextmanager
def using_machine(context: Context, offer: Offer) -> Iterator[Machine]:
    """However the block is left, no job outlives it."""
    with futures.ThreadPoolExecutor(offer.jobs) as pool:
        machine = Machine(context, offer, pool)
        try:
            yield machine
        finally:
            for claim in machine.claims:
                machine.stop(claim)
