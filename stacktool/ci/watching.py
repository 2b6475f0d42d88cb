"""`ci plan` and `ci status`, which only read."""

from collections.abc import Iterator
from dataclasses import replace

from stacktool.ci import other_checks
from stacktool.ci.board import BoardReader
from stacktool.ci.report import CiReport, notes_about, rows_in_question
from stacktool.ci.scenes import Scene, read_scene
from stacktool.model.pull import CheckState
from stacktool.repo.context import Context

_FIRST_PAUSE_SECONDS = 2.0
_LONGEST_PAUSE_SECONDS = 20.0


def plan(context: Context, scene: Scene) -> CiReport:
    """No pass is new to a plan, so each shows as reused."""
    rows = rows_in_question(scene, BoardReader(context).read(scene).rows)
    return CiReport(rows, tuple(notes_about(scene)), new_tickets=frozenset())


def watch(context: Context, scene: Scene, minutes: float) -> Iterator[CiReport]:
    """How things stand now, and then after each pause, until all has ended or the time is up."""
    reader, clock = BoardReader(context), context.clock
    deadline, pause = clock.now() + 60 * minutes, _FIRST_PAUSE_SECONDS
    while True:
        rows = rows_in_question(scene, reader.read(scene).rows)
        report = _with_other_checks(context, scene, CiReport(rows, tuple(notes_about(scene))))
        yield report
        is_checking = any(check.state is CheckState.PENDING for _, check in report.other_checks)
        if not (report.is_under_way or is_checking) or (left := deadline - clock.now()) <= 0:
            return
        clock.sleep(min(pause, left))
        pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)
        scene = read_scene(context, scene.choice)


def _with_other_checks(context: Context, scene: Scene, report: CiReport) -> CiReport:
    checks = [
        (subject, check)
        for subject in scene.subjects
        if (pull := subject.pull) and (head := subject.head)
        for check in other_checks.all_on(
            context, scene.repository.id, pull, head, scene.feedback[pull.number]
        )
    ]
    return replace(report, other_checks=tuple(checks))
