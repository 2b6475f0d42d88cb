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
    """A name beside it that no other process or thread is writing to."""
    return path.with_suffix(f".{os.getpid()}-{threading.get_ident()}.tmp")


def refuse_if_damaged(path: Path) -> None:
    """For a file that made no sense to its reader, yet may keep other commands from running."""
    if path.exists():
        raise ConfigError(
            f"{path} is damaged.",
            "Delete it. Your branch and files stay as they are; see `git status`.",
        )


def make_way(path: Path) -> None:
    """Set aside a folder that stands where one of our files belongs. What it holds is kept."""
    if path.is_dir():
        with suppress(FileNotFoundError):  # Another command got there first.
            path.rename(f"{path}.{os.getpid()}.damaged")
