"""`ci plan` and `ci status`, which only read."""

from collections.abc import Iterator

from stacktool.ci.job_table import JobTableReader
from stacktool.ci.other_checks import all_on
from stacktool.ci.report import CiReport, notes_about, rows_in_question
from stacktool.ci.test_plan import TestPlan, read_test_plan
from stacktool.ci.verdicts import UNDER_WAY
from stacktool.context import Context
from stacktool.model.pulls.pull import CheckState

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 20.0
_IDLE_SECONDS = 180  # for someone to start what is selected


def plan(context: Context, test_plan: TestPlan) -> CiReport:
    """No pass is new to a plan, so each shows as reused."""
    rows = rows_in_question(test_plan, JobTableReader(context).read(test_plan).rows)
    return CiReport(rows, tuple(notes_about(test_plan)), new_tickets=frozenset())


def watch(context: Context, test_plan: TestPlan, minutes: float) -> Iterator[CiReport]:
    """How things stand now, and then after each pause, until all has ended or the time is up."""
    reader, clock = JobTableReader(context), context.clock
    deadline, pause = clock.now() + 60 * minutes, _FIRST_PAUSE_SECONDS
    last_busy = clock.now()
    while True:
        job_table = reader.read(test_plan)
        checks = tuple((s, c) for s in test_plan.subjects for c in all_on(context, job_table, s))
        rows = rows_in_question(test_plan, job_table.rows)
        report = CiReport(rows, tuple(notes_about(test_plan)), other_checks=checks)
        yield report
        is_checking = any(check.state is CheckState.PENDING for _, check in report.other_checks)
        behind = (v for row in rows for v in job_table.verdicts_behind(row))
        awaited = {verdict.task.lane.name for verdict in behind if verdict.stage in UNDER_WAY}
        if is_checking or any(claim.lane in awaited for claim in job_table.judge.running.values()):
            last_busy = clock.now()
        left = min(deadline, last_busy + _IDLE_SECONDS) - clock.now()
        if not (awaited or is_checking) or left <= 0:
            return
        clock.sleep(min(pause, left))
        pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        test_plan = read_test_plan(context, test_plan.choice)
