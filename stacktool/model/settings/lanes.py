"""The `[ci]` table: the lanes, and whose word on them counts."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter
from itertools import product
from typing import Any

from stacktool.errors import ConfigError, UsageError
from stacktool.model.settings.globs import Globs
from stacktool.model.words import listed

LOCAL, ACTIONS, SLURM = EXECUTORS = ("local", "actions", "slurm")
LANE_WORKFLOW = "stacktool-lane.yml"
STATUS_PREFIX = "stacktool/"

# One value for each axis of a matrix.
Cell = tuple[tuple[str, str], ...]

_MOST_CELLS = 256
_LONGEST_TIMEOUT_MINUTES = 30 * 24 * 60
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
# A name ends up in refs, labels, statuses and variables.
_NAME = re.compile(r"(?!.*\.(?:lock)?\Z)(?!.*\.\.)[A-Za-z0-9][\w.-]{0,39}", re.ASCII)
_AXIS = re.compile(r"[A-Za-z]\w*", re.ASCII)
_WORKFLOW = re.compile(r"\w[\w.-]*\.ya?ml", re.ASCII)
_REPOSITORY = re.compile(r"\w[\w-]*/(?!\.+\Z)[\w.-]+", re.ASCII)
_ONLY_FOR = {
    ACTIONS: ("workflow", "trigger", "repository", "ref", "runs_on", "with"),
    SLURM: ("partition", "gres"),
}
# These say when a lane runs and what its result is good for. They cannot change the result.
_POLICY_KEYS = {
    *("paths", "required", "unstable", "on_demand", "accept_emulated", "stack"),
    *("max_parallel", "max_age", "retries", "retest_on_land"),
}


@dataclass(frozen=True)
class Lane:
    name: str
    definition: Mapping[str, Any] = field(repr=False)  # the keys that a result depends on
    accelerator: str
    devices: int
    executor: str
    run: str | None
    emulate: str | None
    timeout_minutes: float
    paths: Globs | None  # None: every change needs it
    inputs: Globs | None  # None: the whole tree
    max_age: float  # in seconds
    needs: tuple[str, ...]
    cells: tuple[Cell, ...]
    is_required: bool
    is_unstable: bool
    is_on_demand: bool
    accepts_emulated: bool
    is_top_only: bool
    max_parallel: int | None
    retries: int
    retests_on_land: bool
    workflow: str
    by_tag: bool
    repository: str | None
    ref: str | None
    runs_on: tuple[str, ...]
    workflow_inputs: Mapping[str, str]
    partition: str | None
    gres: str | None

    @property
    def label(self) -> str:
        return f"ciflow/{self.name}"

    @property
    def uses_accelerator(self) -> bool:
        return self.accelerator != "cpu"

    @property
    def emulates_on_actions(self) -> bool:
        """A dispatch is the only way to hand a workflow another command."""
        is_dispatched = self.executor == ACTIONS and bool(self.run) and not self.by_tag
        return is_dispatched and self.uses_accelerator and bool(self.emulate)

    @property
    def own_inputs(self) -> list[str]:
        """What stacktool sends with a dispatch, besides `workflow_inputs`."""
        return [
            "ticket",
            "commit",
            *["repository"] * bool(self.repository),
            *["job"] * bool(self.run),
        ]

    @property
    def workflow_path(self) -> str | None:
        """Where its workflow is, if that is in this repository."""
        is_here = self.executor == ACTIONS and self.repository is None
        return f".github/workflows/{self.workflow}" if is_here else None


@dataclass(frozen=True)
class CiPolicy:
    lanes: Mapping[str, Lane]  # each after those that it needs
    reporters: tuple[str, ...]  # in lower case
    no_comment_label: str

    def trusts(self, login: str | None) -> bool:
        return not self.reporters or (login or "").lower() in self.reporters

    def check_names(self, names: Iterable[str], origin: str) -> None:
        for name in names:
            if name not in self.lanes:
                known = f"Its lanes are {listed(self.lanes, 20)}." if self.lanes else "It has none."
                raise UsageError(f"{origin} has no lane {name!r:.60}.", known)


class _MistakeError(Exception):
    pass


def read_ci(table: Mapping[str, Any], origin: str) -> CiPolicy:
    """From a table whose values have the right types."""
    lanes: dict[str, Lane] = {}
    hint = "docs/ci.md lists the keys of a lane."
    names = table.get("lanes", {})
    lowered = Counter(name.lower() for name in names)
    for name, keys in names.items():
        try:
            lanes[name] = _lane(name, keys, table)
            if lowered[name.lower()] > 1:
                raise _MistakeError("another lane has this name, and GitHub ignores case.")
            for mistake in _mistakes(lanes[name], keys, names):
                raise _MistakeError(mistake)
        except (_MistakeError, UsageError) as error:
            raise ConfigError(f"{origin}, lane {name:.60}: {error}", hint) from None
    try:
        order = list(TopologicalSorter({n: lane.needs for n, lane in lanes.items()}).static_order())
    except CycleError as error:
        circle = " needs ".join(reversed(error.args[1]))
        raise ConfigError(f"{origin}: lanes wait for each other: {circle}.", hint) from None
    return CiPolicy(
        {name: lanes[name] for name in order},
        tuple(login.removeprefix("@").lower() for login in table.get("reporters", ())),
        table.get("no_comment_label", "no-ci-comment"),
    )


def _lane(name: str, keys: Mapping[str, Any], shared: Mapping[str, Any]) -> Lane:
    inputs = Globs(keys["inputs"]) if "inputs" in keys else None
    is_unstable = keys.get("unstable", False)
    return Lane(
        name=name,
        definition={key: value for key, value in keys.items() if key not in _POLICY_KEYS},
        accelerator=keys.get("accelerator", "cpu"),
        devices=keys.get("devices", 1),
        executor=keys.get("executor", LOCAL),
        run=keys.get("run"),
        emulate=keys.get("emulate"),
        timeout_minutes=min(keys.get("timeout_minutes", 60), _LONGEST_TIMEOUT_MINUTES),
        paths=Globs(keys["paths"]) if "paths" in keys else inputs,
        inputs=inputs,
        max_age=_seconds(keys.get("max_age", shared.get("max_age", 72))),
        needs=tuple(dict.fromkeys(keys.get("needs", ()))),
        cells=_cells(keys.get("matrix", {})),
        is_required=keys.get("required", not is_unstable),
        is_unstable=is_unstable,
        is_on_demand=keys.get("on_demand", False),
        accepts_emulated=keys.get("accept_emulated", shared.get("accept_emulated", False)),
        is_top_only=keys.get("stack") == "top",
        max_parallel=keys.get("max_parallel"),
        retries=keys.get("retries", 1),
        retests_on_land=keys.get("retest_on_land", False),
        workflow=keys.get("workflow", LANE_WORKFLOW),
        by_tag=keys.get("trigger") == "tag",
        repository=keys.get("repository"),
        ref=keys.get("ref"),
        runs_on=tuple(keys.get("runs_on", ())),
        workflow_inputs=keys.get("with", {}),
        partition=keys.get("partition"),
        gres=keys.get("gres"),
    )


def _seconds(age: float | str) -> float:
    return int(age[:-1]) * _SECONDS[age[-1]] if isinstance(age, str) else age * _SECONDS["h"]


def _cells(matrix: Mapping[str, list[str | int]]) -> tuple[Cell, ...]:
    if math.prod(map(len, matrix.values())) > _MOST_CELLS:
        raise _MistakeError(f"its matrix has more than the limit of {_MOST_CELLS} cells.")
    axes = (dict.fromkeys((axis, str(v)) for v in values) for axis, values in matrix.items())
    return tuple(product(*axes))


def _mistakes(lane: Lane, keys: Mapping[str, Any], names: Collection[str]) -> Iterator[str]:
    if not _NAME.fullmatch(lane.name):
        yield "a name has up to 40 letters, digits, dots, dashes and underscores."
    for executor, own_keys in _ONLY_FOR.items():
        if lane.executor != executor:
            yield from (f'{key} needs executor = "{executor}".' for key in own_keys if key in keys)
    if not (lane.run or "").strip() and "workflow" not in keys:
        yield "it needs a command, `run`" + ", or a `workflow`" * (lane.executor == ACTIONS) + "."
    if "\0" in "".join(
        [lane.run or "", lane.emulate or "", *(v for c in lane.cells for _, v in c)]
    ):
        yield "a command or a value of the matrix holds a NUL."
    if lane.is_unstable and lane.is_required:
        yield "it cannot be both required and unstable."
    if keys.get("inputs") == []:
        yield "with no inputs, one pass would count for every change."
    for need in lane.needs:
        if need not in names:
            yield f"it needs {need!r:.60}, but the lanes are {', '.join(names)}."
    for axis, _ in lane.cells[0]:
        if not _AXIS.fullmatch(axis):
            yield f"the axis {axis!r:.60} cannot be part of a variable's name."
    if not _WORKFLOW.fullmatch(lane.workflow):
        yield "workflow is the name of a file in .github/workflows, such as gpu.yml."
    if lane.repository is not None and not _REPOSITORY.fullmatch(lane.repository):
        yield "repository is written OWNER/NAME."
    if lane.by_tag and "workflow" not in keys:
        yield "it needs the `workflow` that listens for its tags."
    if lane.by_tag:
        unsendable = ("matrix", "with", "repository", "ref")
        yield from (f"a tag cannot carry {key}." for key in unsendable if key in keys)
