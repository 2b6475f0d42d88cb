"""Small JSON files in the git directory. A damaged one reads as empty."""

import json
import math
import os
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from stacktool.errors import ConfigError


def read_state(path: Path) -> dict[str, Any]:
    try:
        state = json.loads(path.read_bytes(), parse_float=_finite, parse_constant=_finite)
    except (OSError, ValueError, RecursionError):
        return {}
    return state if isinstance(state, dict) else {}


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(text)
    return number


def write_state(path: Path, state: dict[str, Any]) -> None:
    """A kill at any moment leaves either the old file or the new one."""
    path.parent.mkdir(exist_ok=True)
    draft = draft_of(path)
    try:
        with draft.open("w", encoding="utf-8") as file:
            file.write(json.dumps(state))  # Indenting would bypass the fast encoder.
            file.flush()
            os.fsync(file.fileno())
        make_way(path)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def draft_of(path: Path) -> Path:
    """A temporary name beside the file, unique to this process and thread."""
    return path.with_suffix(f".{os.getpid()}-{threading.get_ident()}.tmp")


def refuse_if_newer(path: Path, state: dict[str, Any], version: int) -> None:
    if isinstance(found := state.get("version"), int) and found > version:
        raise ConfigError(f"{path} was written by a newer stacktool.", "Upgrade stacktool.")


def make_way(path: Path) -> None:
    """Set aside a folder that stands where one of our files belongs. What it holds is kept."""
    if path.is_dir():
        with suppress(FileNotFoundError):  # Another command got there first.
            path.rename(f"{path}.{os.getpid()}.damaged")
