"""What every `ci` command answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from stacktool.ci.rows import Row, State
from stacktool.ci.scenes import Scene
from stacktool.ci.subjects import Subject
from stacktool.ci.verdicts import Stage
from stacktool.model.config import CONFIG_FILE
from stacktool.model.pull import Check


@dataclass(frozen=True)
class CiReport:
    rows: tuple[Row, ...]  # bottom first
    notes: tuple[str, ...] = ()
    # The runs of this command. Any other pass is then called reused.
    new_tickets: frozenset[str] | None = None
    done: tuple[str, ...] = ()  # in words; in a dry run, what would be
    other_checks: tuple[tuple[Subject, Check], ...] = ()
    lacking_device: frozenset[str] = frozenset()  # the lanes that this machine could not run
    is_moving: bool = False  # whether a job is running, or queued behind `max_parallel`

    def state(self, row: Row) -> State:
        return row.state(self.new_tickets)

    @property
    def has_failure(self) -> bool:
        return any(row.stage is Stage.FAILED and not row.lane.is_unstable for row in self.rows)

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


def rows_in_question(scene: Scene, rows: Sequence[Row]) -> tuple[Row, ...]:
    """Those of the lanes that were named, and of all that these need."""
    named = scene.choice.lanes
    tasks = (row.verdict.task for row in rows if row.verdict and row.lane.name in named)
    needed = {each for task in tasks for each in task.with_needs()}
    return tuple(
        row
        for row in rows
        if not named or row.lane.name in named or (row.verdict and row.verdict.task in needed)
    )


def notes_about(scene: Scene) -> list[str]:
    notes = list(scene.choice.notes)
    if not scene.policy.lanes:
        return [
            f"{CONFIG_FILE} on {scene.trunk.name} declares no lanes. `stacktool init` starts one, "
            "and `stacktool ci run --local` tries yours before it has landed."
        ]
    if not scene.subjects:
        notes.append("There is no open pull request here to test.")
    if scene.choice.config_from_pr:
        notes.append("These are the PR's own lanes. Their results do not count for landing.")
    return notes
