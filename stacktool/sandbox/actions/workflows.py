"""What a workflow file says about when it runs, and under which name."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any
from zlib import crc32

DIRECTORY = ".github/workflows"
SUFFIXES = (".yml", ".yaml")

_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}", re.DOTALL)
_PATTERN_PART = re.compile(r"\\.|\*\*|\[[A-Za-z0-9-]+\]|.", re.DOTALL)
_WILDCARDS = {"**": ".*", "*": "[^/]*", "?": "?", "+": "+"}


@dataclass(frozen=True)
class Workflow:
    """A parsed workflow file. One that is not valid YAML has no trigger."""

    file: str
    name: str
    run_name: str
    triggers: Mapping[str, Mapping[str, Any]]
    job_names: list[str]

    @property
    def id(self) -> int:
        return workflow_id(self.file)

    @property
    def inputs(self) -> dict[str, dict[str, Any]]:
        declared = _table(self.triggers.get("workflow_dispatch", {}).get("inputs"))
        return {name: _table(options) for name, options in declared.items()}

    def title(self, inputs: Mapping[str, str], github: Mapping[str, str]) -> str:
        """An expression that is more than a look-up comes out empty."""
        values = {f"github.{name}": value for name, value in github.items()}
        for name, value in inputs.items():
            values[f"inputs.{name}"] = values[f"github.event.inputs.{name}"] = value
        return _EXPRESSION.sub(lambda found: values.get(found[1], ""), self.run_name).strip()

    def runs_on_tag(self, tag: str) -> bool:
        """Path filters do not apply to tags, and a filter on branches alone excludes them all."""
        filters = self.triggers.get("push")
        if filters is None:
            return False
        if "tags" in filters:
            return _selects(filters["tags"], tag)
        if "tags-ignore" in filters:
            return not _selects(filters["tags-ignore"], tag)
        return not {"branches", "branches-ignore"} & filters.keys()


def workflow_id(file: str) -> int:
    return crc32(file.encode(errors="replace"))


@lru_cache(maxsize=64)
def parse(file: str, content: bytes) -> Workflow:
    import yaml  # Slow to load, and most sandboxes never see a workflow.

    try:
        # This loader leaves every scalar a string, so `on` is not read as true.
        document = _table(yaml.load(content, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        document = {}
    events = document.get("on")
    if not isinstance(events, dict):
        events = dict.fromkeys(_strings(events))
    jobs = _table(document.get("jobs"))
    return Workflow(
        file,
        name=_text(document.get("name")) or f"{DIRECTORY}/{file}",
        run_name=_text(document.get("run-name")),
        triggers={event: _table(filters) for event, filters in events.items()},
        job_names=[_text(_table(job).get("name")) or key for key, job in jobs.items()],
    )


def _selects(patterns: object, name: str) -> bool:
    """The last pattern that matches decides."""
    matching = [each for each in _strings(patterns) if _matches(each.removeprefix("!"), name)]
    return bool(matching) and not matching[-1].startswith("!")


def _matches(pattern: str, name: str) -> bool:
    expression = "".join(
        _WILDCARDS.get(part) or (part if part[0] == "[" and part[1:] else re.escape(part[-1]))
        for part in _PATTERN_PART.findall(pattern)
    )
    try:
        return re.fullmatch(expression, name) is not None
    except re.error:
        return False


def _table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: object) -> str:
    return value if isinstance(value, str) else ""


def _strings(value: object) -> list[str]:
    return list(filter(None, map(_text, value if isinstance(value, list) else [value])))
