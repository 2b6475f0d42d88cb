"""Reading when a repository's GitHub Actions workflows run."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import yaml

from stacktool.git import objects
from stacktool.git.clone import Clone

FOLDER = ".github/workflows/"

_SUFFIXES = (".yml", ".yaml")
_MOST_BYTES = 1 << 20
_DEEPEST = 100
# It leaves every scalar a string. The usual loader reads `on` as true, and `1.10` as 1.1.
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


@dataclass(frozen=True)
class WorkflowTriggers:
    """The events that start a workflow, or why its file cannot be read."""

    events: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)  # with their filters
    error: str | None = None

    @property
    def inputs(self) -> list[str]:
        return list(_table(self.events.get("workflow_dispatch", {}).get("inputs")))

    def runs_for_base(self, event: str, branch: str) -> bool:
        return event in self.events and self._passes(event, "branches", branch)

    def runs_for_tag(self, tag: str) -> bool:
        """A `push` that filters only branches excludes every tag."""
        if "push" not in self.events:
            return False
        kinds = {key.removesuffix("-ignore") for key in self.events["push"]}
        return self._passes("push", "tags", tag) and ("tags" in kinds or "branches" not in kinds)

    def _passes(self, event: str, kind: str, name: str) -> bool:
        filters = self.events[event]
        if wanted := _strings(filters.get(kind)):
            return selects(wanted, name)
        return not selects(_strings(filters.get(f"{kind}-ignore")), name)


def files_at(clone: Clone, commit: str) -> dict[str, bytes]:
    """By name. GitHub looks in no folder below."""
    paths = [p for p in objects.list_files(clone, commit, [FOLDER]) if _is_workflow(p)]
    contents = objects.read_blobs(clone, [f"{commit}:{path}" for path in paths])
    return {p.removeprefix(FOLDER): raw or b"" for p, raw in zip(paths, contents, strict=True)}


def files_in_worktree(clone: Clone) -> dict[str, bytes]:
    files = {}
    for path in sorted((clone.worktree / FOLDER).glob("*")) if clone.worktree else ():
        if _is_workflow(path.name) and path.is_file() and not path.is_symlink():
            with suppress(OSError), path.open("rb") as file:
                files[path.name] = file.read(_MOST_BYTES + 1)
    return files


def parse(raw: bytes) -> WorkflowTriggers:
    if len(raw) > _MOST_BYTES:
        return WorkflowTriggers(error="is larger than 1 MiB")
    try:
        if _is_too_deep(raw):
            return WorkflowTriggers(error="is nested too deeply")
        events = _table(yaml.load(raw, _LOADER)).get("on")
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        return WorkflowTriggers(error=f"is not valid YAML{line}: {error.problem}")
    except yaml.YAMLError:
        return WorkflowTriggers(error="is not valid text")
    if not isinstance(events, dict):
        events = dict.fromkeys(_strings(events))
    if not events:
        return WorkflowTriggers(error="names no event under `on`")
    return WorkflowTriggers({event: _table(filters) for event, filters in events.items()})


def _is_too_deep(raw: bytes) -> bool:
    """Loading recurses in C, where too deep a file would crash the process."""
    depth = 0
    for event in yaml.parse(raw, _LOADER):
        depth += isinstance(event, yaml.CollectionStartEvent)
        depth -= isinstance(event, yaml.CollectionEndEvent)
        if depth > _DEEPEST:
            return True
    return False


def _is_workflow(name: str) -> bool:
    return name.endswith(_SUFFIXES) and "\n" not in name


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _strings(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each for each in values if isinstance(each, str) and each]


_ATOM = re.compile(r"(\*\*|\*)|(\\.|\[(?:[A-Za-z0-9](?:-[A-Za-z0-9])?)+\]|.)([?+]?)", re.DOTALL)


def selects(patterns: Iterable[str], name: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` excludes."""
    is_selected = False
    for pattern in patterns:
        if matches(pattern.removeprefix("!"), name):
            is_selected = not pattern.startswith("!")
    return is_selected


def matches(pattern: str, name: str) -> bool:
    # Every way to match is followed at once, so that no pattern can take long.
    ends = {0}
    for stars, atom, repeat in _ATOM.findall(pattern):
        reached = set(ends) if stars or repeat == "?" else set()
        for place, character in enumerate(name):
            may_go_on = place in ends or (place in reached and (stars or repeat == "+"))
            if may_go_on and _accepts(stars or atom, character):
                reached.add(place + 1)
        if not (ends := reached):
            return False
    return len(name) in ends


def _accepts(atom: str, character: str) -> bool:
    if atom in ("*", "**"):
        return atom == "**" or character != "/"
    if atom.startswith("[") and atom != "[":
        spans = re.findall(r"(\w)(?:-(\w))?", atom)
        return any(first <= character <= (last or first) for first, last in spans)
    return character == atom[-1]
