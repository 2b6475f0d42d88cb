"""Expanding lanes into jobs, and hashing each job's key. Jobs with one key share a result."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from stacktool.changes.local_stack import Trunk
from stacktool.ci.select.inputs import InputReader
from stacktool.ci.select.tested_tree import TestedVersion
from stacktool.model.settings.lanes import ACTIONS, Cell, CiPolicy, Lane

_KEY_VERSION = 1


@dataclass(frozen=True, eq=False)
class LaneJob:
    """One cell of a lane's matrix, at one tree."""

    lane: Lane
    cell: Cell
    version: TestedVersion
    needs: tuple["LaneJob", ...]
    key: str

    @property
    def title(self) -> str:
        values = ", ".join(value for _, value in self.cell)
        return f"{self.lane.name} ({values})" if self.cell else self.lane.name

    def with_needs(self) -> Iterator["LaneJob"]:
        """This job and all that it needs: each once, and after its own needs."""
        seen: dict[str, LaneJob] = {}

        def visit(job: LaneJob) -> None:
            if job.key not in seen:
                for need in job.needs:
                    visit(need)
                seen[job.key] = job

        visit(self)
        return iter(seen.values())


class LaneJobs:
    """Makes the jobs of a policy's lanes, each once."""

    def __init__(
        self, inputs: InputReader, policy: CiPolicy, trunk: Trunk | None, *, is_trial: bool = False
    ) -> None:
        self.inputs = inputs
        self._policy = policy
        self._trunk = trunk
        self._is_trial = is_trial
        self._cache: dict[tuple[str, Cell, TestedVersion], LaneJob] = {}

    def of(self, lane: Lane, version: TestedVersion) -> list[LaneJob]:
        return [self.at(lane, cell, version) for cell in lane.cells]

    def at(self, lane: Lane, cell: Cell, version: TestedVersion) -> LaneJob:
        if (lane.name, cell, version) not in self._cache:
            needs = tuple(
                self.at(needed, other, version)
                for needed in map(self._policy.lanes.__getitem__, lane.needs)
                for other in needed.cells
                if _agree(cell, other)
            )
            key = self._key(lane, cell, version, needs)
            self._cache[lane.name, cell, version] = LaneJob(lane, cell, version, needs, key)
        return self._cache[lane.name, cell, version]

    def _key(
        self, lane: Lane, cell: Cell, version: TestedVersion, needs: tuple[LaneJob, ...]
    ) -> str:
        parts = {
            "version": _KEY_VERSION,
            "lane": lane.name,
            # The other cells are left out, so that a new one leaves this one's result standing.
            "definition": {k: value for k, value in lane.definition.items() if k != "matrix"},
            "cell": dict(cell),
            "needs": sorted(need.key for need in needs),
            "inputs": self.inputs.digest(lane.inputs, version.tree),
            "workflow": self._workflow(lane, version),
            "trial": self._is_trial,
        }
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:40]

    def _workflow(self, lane: Lane, version: TestedVersion) -> list[str | None] | None:
        """The trunk's name and the workflow file that will run, which are part of the key."""
        if lane.executor != ACTIONS or self._trunk is None:
            return None
        # A tag runs the tagged commit's file, and a dispatch the trunk's.
        source = version.tree if lane.by_tag or self._is_trial else self._trunk.tip
        path = lane.workflow_path
        return [self._trunk.name, path and self.inputs.blob(source, path)]


def _agree(cell: Cell, other: Cell) -> bool:
    """Whether two cells have the same values on the axes that they share."""
    values = dict(other)
    return all(values.get(axis, value) == value for axis, value in cell)
