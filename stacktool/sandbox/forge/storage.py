"""Keeps the state in a JSON file, so that a sandbox can be served again."""

import json
import os
from pathlib import Path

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
    """Raises ValueError if the file is damaged."""
    import msgspec  # Only a restart needs it.

    return msgspec.convert(json.loads(path.read_bytes()), State)
