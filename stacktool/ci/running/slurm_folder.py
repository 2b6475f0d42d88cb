"""One Slurm job's folder on the shared disk: all that a later process needs to judge it."""

import contextlib
import hashlib
import json
import os
import re
import time
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

from stacktool.ci.running.jobs import Ending, FailedTest, Outcome
from stacktool.ci.running.output import TAIL_BYTES, tail_of
from stacktool.ci.running.workspace import Workspace, read_regular, remove_folder

NAME_PREFIX = "stacktool-"
_KEPT_SECONDS = 30 * 24 * 3600
_NOTE_BYTES = 4_096


@dataclass(frozen=True)
class JobFolder:
    """Holds one-line notes.

    We write `name` (before sbatch), `emulated`, `id` (after it) and `outcome`.
    The job writes `started`, `log` and `ended`.
    """

    path: Path

    @classmethod
    def of(cls, shared_dir: Path, tag: str) -> Self:
        return cls(shared_dir / f"{NAME_PREFIX}{hashlib.sha256(tag.encode()).hexdigest()[:20]}")

    @property
    def workspace(self) -> Workspace:
        return Workspace(self.path / "work")

    def read(self, note: str) -> str:
        return (read_regular(self.path / note, _NOTE_BYTES) or b"").decode(errors="replace").strip()

    def write(self, note: str, text: str) -> None:
        partial = self.path / f"{note}.{os.urandom(4).hex()}"
        partial.write_text(text)
        partial.replace(self.path / note)

    def refresh(self) -> None:
        """Listing a folder makes NFS forget that a file was missing."""
        with contextlib.suppress(OSError):
            list(self.path.iterdir())

    def log_from(self, start: int, limit: int) -> bytes:
        return read_regular(self.path / "log", limit, start) or b""

    def tail(self) -> str:
        """The command's last words, then Slurm's."""
        logs = (self.path / "log", self.path / "slurm-log")
        return tail_of(b"".join(read_regular(log, TAIL_BYTES, -TAIL_BYTES) or b"" for log in logs))

    def saved_outcome(self) -> Outcome | None:
        path = self.path / "outcome"
        try:
            saved = json.loads(read_regular(path, path.lstat().st_size) or b"")
            failures = tuple(FailedTest(*failure) for failure in saved["failures"])
            return Outcome(**saved | {"ending": Ending(saved["ending"]), "failures": failures})
        except (OSError, ValueError, TypeError, KeyError):
            return None

    def conclude(self, outcome: Outcome) -> None:
        """Keeps the verdict and the log, and frees the rest."""
        self.write("outcome", json.dumps(asdict(outcome)))
        remove_folder(self.workspace.root)


def remove_old_folders(shared_dir: Path) -> None:
    for path in shared_dir.glob(f"{NAME_PREFIX}*"):
        with contextlib.suppress(OSError):
            is_ours = re.fullmatch(f"{NAME_PREFIX}[0-9a-f]{{20}}", path.name)
            if is_ours and time.time() - path.stat().st_mtime > _KEPT_SECONDS:
                remove_folder(path)
