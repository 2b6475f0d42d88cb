"""Plan: from a board to the jobs to stop and the jobs to start."""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

from stacktool.ci.job_table import JobTable
from stacktool.ci.records import JobLease, Purpose
from stacktool.ci.report import rows_in_question
from stacktool.ci.rows import JobRow
from stacktool.ci.verdicts import JobStage, JobVerdict
from stacktool.model.settings.lanes import LOCAL, Lane


class JobRequest(NamedTuple):
    """A job that should run, and the row that it is for."""

    row: JobRow
    verdict: JobVerdict
    purpose: Purpose
    executor: str

    @property
    def lane(self) -> Lane:
        return self.verdict.task.lane

    @property
    def aside(self) -> str:
        """What tells its output from that of the job's first run."""
        if self.verdict is not self.row.verdict:
            return "at the base"
        return "again" if self.verdict.last else ""

    @property
    def words(self) -> str:
        at_base = "" if self.verdict is self.row.verdict else "the base of "
        return f"{self.verdict.task.title} for {at_base}{self.row.subject.name}"


def wishes(
    job_table: JobTable, has_device: Callable[[Lane], bool], *, all_here: bool
) -> list[JobRequest]:
    """Each key once, from the bottom of the stack up. `all_here` overrides the lanes' executors."""
    by_key: dict[str, JobRequest] = {}
    for row in rows_in_question(job_table.test_plan, job_table.rows):
        for verdict in () if row.hold else job_table.verdicts_behind(row):
            executor = LOCAL if all_here else verdict.task.lane.executor
            wish = JobRequest(row, verdict, _purpose(job_table, row), executor)
            if job_table.test_plan.choice.is_routine and _has_lain_idle(job_table, row):
                continue
            if verdict.stage is JobStage.DUE or _would_be_real(job_table, wish, has_device):
                by_key.setdefault(verdict.task.key, wish)
    return list(by_key.values())


def within_caps(job_table: JobTable, wanted: list[JobRequest]) -> list[JobRequest]:
    taken = Counter(claim.lane for claim in job_table.judge.running.values())
    allowed = []
    for wish in wanted:
        if taken[wish.lane.name] < (wish.lane.max_parallel or float("inf")):
            taken[wish.lane.name] += 1
            allowed.append(wish)
    return allowed


def is_over_cap(job_table: JobTable, lane: Lane) -> bool:
    running = sum(claim.lane == lane.name for claim in job_table.judge.running.values())
    return running > (lane.max_parallel or running)


def superseded(job_table: JobTable) -> list[JobLease]:
    """The claims of these PRs that nothing in the scene is waiting for any more."""
    test_plan, choice = job_table.test_plan, job_table.test_plan.choice
    wanted = {
        verdict.task.key
        for row in job_table.rows
        for verdict in job_table.verdicts_behind(row)
        if verdict.stage is not JobStage.SUSPENDED
    }
    heads = {subject.number: subject for subject in test_plan.subjects if subject.head}

    def is_superseded(claim: JobLease) -> bool:
        if claim.pr in test_plan.closed or (claim.lane in job_table.judge.pauses):
            return True
        if choice.is_for_landing:
            is_own = any(subject.number == claim.pr for subject in test_plan.subjects)
            return is_own and claim.purpose is Purpose.LANDING
        if (subject := heads.get(claim.pr)) is None or claim.pr is None:
            return False
        if claim.purpose is Purpose.RULES:
            return not choice.config_from_pr
        if claim.purpose is Purpose.LANDING or claim.tree == subject.tree:
            return False
        if claim.purpose is Purpose.TRIAL and not choice.config_from_pr:
            return True
        lane = test_plan.policy.lanes.get(claim.lane)
        versions = filter(None, [subject.version, subject.base])
        tasks = (task for at in versions for task in job_table.tasks.of(lane, at)) if lane else ()
        return claim.name not in {task.key for task in tasks}

    claims = filter(None, (stored.record for stored in job_table.shelves.claims.values()))
    unfinished = (claim for claim in claims if claim.name not in job_table.finished)
    return [claim for claim in unfinished if claim.name not in wanted and is_superseded(claim)]


def _has_lain_idle(job_table: JobTable, row: JobRow) -> bool:
    """Nothing was pushed or asked since its result expired. Renewing those would never end."""
    if not (row.verdict and (expired := row.verdict.expired)):
        return False
    # Any run counts, or heads that share a job would renew it in turns.
    is_seen = row.subject.head in row.verdict.tested or job_table.is_history(row)
    return is_seen and expired.round == row.verdict.round


def _would_be_real(
    job_table: JobTable, wish: JobRequest, has_device: Callable[[Lane], bool]
) -> bool:
    """Whether a run from here would be on the real device, where only emulation has been."""
    verdict, last = wish.verdict, wish.verdict.last
    if not (
        last and verdict.is_makeshift and verdict.stage in (JobStage.EMULATED, JobStage.FAILED)
    ):
        return False
    if any(job_table.judge.of(need).stage is not JobStage.PASSED for need in verdict.task.needs):
        return False
    return has_device(wish.lane) if wish.executor == LOCAL else last.executor != wish.executor


def _purpose(job_table: JobTable, row: JobRow) -> Purpose:
    if job_table.test_plan.choice.is_for_landing:
        return Purpose.LANDING
    if job_table.test_plan.choice.config_from_pr:
        return Purpose.TRIAL
    is_asked_for = row.selection.was_asked_for or job_table.test_plan.choice.is_whole_stack
    return Purpose.ASKED if is_asked_for else Purpose.RULES
