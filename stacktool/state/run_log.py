"""The last commands that ran in a clone, kept for `rage`. Losing them does no harm."""

import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stacktool.git.clone import Clone
from stacktool.model.decoding import decoded

_ROTATE_BYTES = 1 << 17
VERSION = 2  # Version 1, which has no such key, kept the free text of commands and errors.


class LoggedRun(NamedTuple):
    """One run of a command: how it ended, and its last requests."""

    time: int
    command: str
    exit_code: int
    seconds: float
    error: str | None
    traceback: str | None
    requests: list[str]
    version: int = VERSION

    def with_text(self, change: Callable[[str], str]) -> "LoggedRun":
        return self._replace(
            command=change(self.command),
            error=self.error and change(self.error),
            traceback=self.traceback and change(self.traceback),
            requests=list(map(change, self.requests)),
        )


def record_run(clone: Clone, run: LoggedRun) -> None:
    """One append, so commands that end together need no lock."""
    older, path = _paths(clone)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        with open(path, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(f"\n{json.dumps(run._asdict())}".encode())
            is_full = file.tell() > _ROTATE_BYTES
        if is_full:
            path.replace(older)


def read_runs(clone: Clone) -> list[LoggedRun]:
    """Oldest first. A damaged one is left out."""
    lines: list[bytes] = []
    for path in _paths(clone):
        with suppress(OSError):
            lines += path.read_bytes().splitlines()
    return [run for run in map(_parse, lines) if run]


def _paths(clone: Clone) -> tuple[Path, Path]:
    folder = clone.common_dir / "stacktool"
    return folder / "runs.old.jsonl", folder / "runs.jsonl"


def _parse(line: bytes) -> LoggedRun | None:
    with suppress(ValueError, RecursionError):
        fields = {"version": 1} | decoded(dict[str, object], json.loads(line))
        run = decoded(LoggedRun, [fields.get(name) for name in LoggedRun._fields])
        return run if 0 < run.time < 2**34 else None
    return None
