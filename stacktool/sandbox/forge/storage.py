"""Keeps the state in a JSON file, so that a sandbox can be served again."""

import json
import os
from dataclasses import is_dataclass
from pathlib import Path
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

from stacktool.sandbox.forge.state import State


def write_privately(path: Path, content: str) -> None:
    """Replace a file in one step, readable by its owner alone."""
    draft = path.with_name(f".{path.name}.new")
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600)
    with os.fdopen(descriptor, "w", encoding="utf-8") as file:
        file.write(content)
    draft.replace(path)


def save_state(path: Path, state: State) -> None:
    write_privately(path, json.dumps(state, default=vars))


def load_state(path: Path) -> State:
    state: State = _revive(State, json.loads(path.read_bytes()))
    return state


def _revive(kind: Any, value: Any) -> Any:
    if value is not None and get_origin(kind) is UnionType:
        kind = get_args(kind)[0]
    if isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind)
        return kind(**{name: _revive(hints[name], item) for name, item in value.items()})
    if get_origin(kind) is list:
        return [_revive(get_args(kind)[0], item) for item in value]
    return value
