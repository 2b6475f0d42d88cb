"""What every `ci` command answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from stacktool.ci.changes import TestedTree
from stacktool.ci.rows import JobRow, RowState
from stacktool.ci.test_plan import TestPlan
from stacktool.ci.verdicts import JobStage
from stacktool.model.pulls.pull import Check
from stacktool.model.settings.config import CONFIG_FILE


@dataclass(frozen=True)
class CiReport:
    rows: tuple[JobRow, ...]  # bottom first
    notes: tuple[str, ...] = ()
    # The runs of this command. Any other pass is then called reused.
    new_tickets: frozenset[str] | None = None
    done: tuple[str, ...] = ()  # in words; in a dry run, what would be
    other_checks: tuple[tuple[TestedTree, Check], ...] = ()
    lacking_device: frozenset[str] = frozenset()  # the lanes that this machine could not run
    is_moving: bool = False  # whether a job is running, or queued behind `max_parallel`

    def state(self, row: JobRow) -> RowState:
        return row.state(self.new_tickets)

    @property
    def has_failure(self) -> bool:
        return any(row.stage is JobStage.FAILED and not row.lane.is_unstable for row in self.rows)

    @property
    def is_under_way(self) -> bool:
        return any(row.is_under_way for row in self.rows)

    @property
    def minutes_spent(self) -> float:
        # Two changes can share a tree, and a whole stack shares the runs at its base.
        own = {row.verdict.task.key: row for row in self.rows if row.verdict and row.minutes_spent}
        at_base = {
            attempt.ticket: row.minutes_of(attempt)
            for row in self.rows
            if row.baseline and row.baseline.task.key not in own
            for attempt in row.baseline.attempts
        }
        return sum(row.minutes_spent for row in own.values()) + sum(at_base.values())

    @property
    def minutes_saved(self) -> float:
        return sum(row.minutes_saved for row in self.rows)


def rows_in_question(test_plan: TestPlan, rows: Sequence[JobRow]) -> tuple[JobRow, ...]:
    """Those of the lanes that were named, and of all that these need."""
    named = test_plan.choice.lanes
    tasks = (row.verdict.task for row in rows if row.verdict and row.lane.name in named)
    needed = {each for task in tasks for each in task.with_needs()}
    return tuple(
        row
        for row in rows
        if not named or row.lane.name in named or (row.verdict and row.verdict.task in needed)
    )


def notes_about(test_plan: TestPlan) -> list[str]:
    notes = list(test_plan.choice.notes)
    if not test_plan.policy.lanes:
        return [
            f"{CONFIG_FILE} on {test_plan.trunk.name} declares no lanes. "
            "`stacktool init` starts one, "
            "and `stacktool ci run --local` tries yours before it has landed."
        ]
    if not test_plan.subjects:
        notes.append("There is no open pull request here to test.")
    if test_plan.choice.config_from_pr:
        notes.append("These are the PR's own lanes. Their results do not count for landing.")
    return notes
