"""`ci plan` and `ci status`, which only read."""

from collections.abc import Iterator

from stacktool.ci.jobs.table import JobTableReader
from stacktool.ci.report.other_checks import other_checks_on
from stacktool.ci.report.summary import CiReport
from stacktool.ci.results.verdicts import UNDER_WAY
from stacktool.ci.select.test_plan import TestPlan, read_test_plan
from stacktool.context import Context
from stacktool.model.pulls.pull import CheckState

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 20.0
_IDLE_SECONDS = 180  # how long to wait for someone to start a selected job


def plan(context: Context, test_plan: TestPlan) -> CiReport:
    """The jobs that each tree needs. Every pass shows as reused."""
    rows = JobTableReader(context).read(test_plan).requested_rows
    return CiReport(rows, test_plan.notes, new_tickets=frozenset())


def watch(context: Context, test_plan: TestPlan, minutes: float) -> Iterator[CiReport]:
    """Yield a report now and after each pause, until all has ended or the time is up."""
    reader, clock = JobTableReader(context), context.clock
    deadline, pause = clock.now() + 60 * minutes, _FIRST_PAUSE_SECONDS
    last_busy = clock.now()
    while True:
        table = reader.read(test_plan)
        checks = tuple((s, c) for s in test_plan.subjects for c in other_checks_on(table, s))
        rows = table.requested_rows
        report = CiReport(rows, test_plan.notes, other_checks=checks)
        yield report
        is_checking = any(check.state is CheckState.PENDING for _, check in report.other_checks)
        verdicts = (v for row in rows for v in table.awaited_verdicts(row))
        awaited = {verdict.job.lane.name for verdict in verdicts if verdict.stage in UNDER_WAY}
        if is_checking or any(lease.lane in awaited for lease in table.verdicts.running.values()):
            last_busy = clock.now()
        left = min(deadline, last_busy + _IDLE_SECONDS) - clock.now()
        if not (awaited or is_checking) or left <= 0:
            return
        clock.sleep(min(pause, left))
        pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        test_plan = read_test_plan(context, test_plan.target)
