"""From a task to what an executor runs, and from its outcome to what is kept."""

import re
import secrets
from collections.abc import Mapping

from stacktool.ci.executors.jobs import Ending, Job, JobOutcome
from stacktool.ci.records import Failure, JobAttempt, JobLease, Purpose
from stacktool.ci.tasks import Task
from stacktool.model.settings.lanes import LOCAL

_MOST_FAILURES = 500
_MOST_EXCERPTS = 20
_TAIL_LINES = 12
_TAIL_LENGTH = 1000
_KEY_DIGITS_IN_TICKET = 20
# A run's title holds its ticket, out of reach of the code under test. An older stacktool does not
# accept such a ticket, and so cannot take the run for a real one.
_EMULATED = "-emulated"

# The run whose outputs count for each task, by key.
Passes = Mapping[str, JobAttempt]


def job_for(task: Task, passes: Passes) -> Job:
    lane = task.lane
    variables = {_variable("LANE"): lane.name, _variable("COMMIT"): task.version.commit}
    variables |= {_variable("MATRIX", axis): value for axis, value in task.cell}
    for need in task.needs:
        outputs = passes[need.key].outputs.items()
        variables |= {_variable("NEEDS", need.lane.name, name): value for name, value in outputs}
    return Job(
        name=task.title,
        commit=task.version.commit,
        command=lane.run or "",
        accelerator=lane.accelerator,
        devices=lane.devices,
        emulate=lane.emulate,
        timeout_minutes=lane.timeout_minutes,
        variables=variables,
        partition=lane.partition,
        gres=lane.gres,
    )


def stands_on_emulation(task: Task, passes: Passes) -> bool:
    return any(passes[n.key].emulated and not n.lane.accepts_emulated for n in task.needs)


def new_claim(
    task: Task,
    pr: int | None = None,
    *,
    executor: str = LOCAL,
    holder: str = "",
    expires: float = 0,
    round: int = 0,
    purpose: Purpose = Purpose.RULES,
    emulates: bool = False,
) -> JobLease:
    ticket = f"{task.key[:_KEY_DIGITS_IN_TICKET]}{_EMULATED * emulates}-{secrets.token_hex(6)}"
    commit, tree = task.version
    names = (task.key, task.lane.name, task.title, ticket, holder)
    return JobLease(*names, expires, commit, tree, executor, pr, round, purpose)


def has_fitting_ticket(claim: JobLease) -> bool:
    """A ticket names its key, so that nobody can lead us to the run of another."""
    start = re.escape(claim.name[:_KEY_DIGITS_IN_TICKET])
    return re.fullmatch(f"{start}({_EMULATED})?-[0-9a-f]{{12}}", claim.ticket) is not None


def is_for_emulation(claim: JobLease) -> bool:
    """Whether that was settled before the run began. Other executors decide as they go."""
    return _EMULATED in claim.ticket


def attempt_of(claim: JobLease, outcome: JobOutcome, finished: float) -> JobAttempt:
    failures = tuple(
        Failure(failed.name, failed.excerpt if place < _MOST_EXCERPTS else "")
        for place, failed in enumerate(outcome.failures[:_MOST_FAILURES])
    )
    is_unexplained = outcome.ending is not Ending.PASSED and not failures
    tail = "\n".join(outcome.tail.split("\n")[-_TAIL_LINES:])[-_TAIL_LENGTH:]
    return JobAttempt(
        ticket=claim.ticket,
        end=outcome.ending,
        reason=outcome.reason,
        commit=claim.commit,
        tree=claim.tree,
        executor=claim.executor,
        finished=finished,
        seconds=round(max(outcome.seconds, 0), 1),
        round=claim.round,
        device=outcome.device,
        emulated=outcome.is_emulated or is_for_emulation(claim),
        failures=failures,
        is_explained=outcome.ending is Ending.FAILED
        and not outcome.is_cut_short
        and 0 < len(outcome.failures) <= _MOST_FAILURES,
        tail=tail if is_unexplained else "",
        outputs=dict(outcome.outputs),
    )


def _variable(*parts: str) -> str:
    return re.sub("[^A-Z0-9]", "_", "_".join(["STACKTOOL", *parts]).upper())
