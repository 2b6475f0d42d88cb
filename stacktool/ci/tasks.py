"""A task is one cell of a lane at one tree. Tasks with the same key have the same result."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from stacktool.changes.local_stack import Trunk
from stacktool.ci.changes import TestedVersion
from stacktool.ci.inputs import Contents
from stacktool.model.settings.lanes import ACTIONS, Cell, CiPolicy, Lane

_KEY_VERSION = 1


@dataclass(frozen=True, eq=False)
class Task:
    lane: Lane
    cell: Cell
    version: TestedVersion
    needs: tuple["Task", ...]
    key: str

    @property
    def title(self) -> str:
        values = ", ".join(value for _, value in self.cell)
        return f"{self.lane.name} ({values})" if self.cell else self.lane.name

    def with_needs(self) -> Iterator["Task"]:
        """Each once, after all that it needs."""
        seen: dict[str, Task] = {}

        def visit(task: Task) -> None:
            if task.key not in seen:
                for need in task.needs:
                    visit(need)
                seen[task.key] = task

        visit(self)
        return iter(seen.values())


class Tasks:
    def __init__(
        self, contents: Contents, policy: CiPolicy, trunk: Trunk | None, *, is_trial: bool = False
    ) -> None:
        self.contents = contents
        self._policy = policy
        self._trunk = trunk
        self._is_trial = is_trial
        self._made: dict[tuple[str, Cell, TestedVersion], Task] = {}

    def of(self, lane: Lane, version: TestedVersion) -> list[Task]:
        return [self.at(lane, cell, version) for cell in lane.cells]

    def at(self, lane: Lane, cell: Cell, version: TestedVersion) -> Task:
        if (lane.name, cell, version) not in self._made:
            needs = tuple(
                self.at(needed, other, version)
                for needed in map(self._policy.lanes.__getitem__, lane.needs)
                for other in needed.cells
                if _agree(cell, other)
            )
            key = self._key(lane, cell, version, needs)
            self._made[lane.name, cell, version] = Task(lane, cell, version, needs, key)
        return self._made[lane.name, cell, version]

    def _key(self, lane: Lane, cell: Cell, version: TestedVersion, needs: tuple[Task, ...]) -> str:
        parts = {
            "version": _KEY_VERSION,
            "lane": lane.name,
            # The other cells are left out, so that a new one leaves this one's result standing.
            "definition": {k: value for k, value in lane.definition.items() if k != "matrix"},
            "cell": dict(cell),
            "needs": sorted(need.key for need in needs),
            "inputs": self.contents.digest(lane.inputs, version.tree),
            "workflow": self._workflow(lane, version),
            "trial": self._is_trial,
        }
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:40]

    def _workflow(self, lane: Lane, version: TestedVersion) -> list[str | None] | None:
        """The workflow that will run is part of the lane's definition."""
        if lane.executor != ACTIONS or self._trunk is None:
            return None
        # A tag runs the tagged commit's file, and a dispatch the trunk's.
        source = version.tree if lane.by_tag or self._is_trial else self._trunk.tip
        path = lane.workflow_path
        return [self._trunk.name, path and self.contents.blob(source, path)]


def _agree(cell: Cell, other: Cell) -> bool:
    """On the axes that both have."""
    values = dict(other)
    return all(values.get(axis, value) == value for axis, value in cell)
