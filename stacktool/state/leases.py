"""Leases: records that give one process a job or a PR until a set time.

A holder keeps a file locked while it lives, so its own clone can tell at once that it has died.
Other machines must wait for the lease to expire, and so must a file system without locks.
"""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from stacktool.context import Context
from stacktool.state.lock import lacks_flock


@dataclass(frozen=True)
class Lease:
    """One process's exclusive right to some work, until it expires or the process dies."""

    holder: str  # from `lease_holder`
    expires: float

    def is_live(self, context: Context, longest_seconds: float) -> bool:
        """An expiry too far ahead comes from a wrong clock, and must not block others till then."""
        now = context.clock.now()
        return now < self.expires < now + longest_seconds and not self.holder_has_died(context)

    def holder_has_died(self, context: Context) -> bool:
        """True only if the holder ran in this clone, and has certainly ended."""
        folder = _holders_folder(context)
        clone, _, process = self.holder.partition("-")
        if not (process.isalnum() and clone == _clone_name(folder)):
            return False
        try:
            with (folder / self.holder).open() as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError as error:
            return not lacks_flock(error)
        return True


@contextmanager
def lease_holder(context: Context) -> Iterator[str]:
    """Yield this process's name for its leases. The system unlocks it however the process ends."""
    folder = _holders_folder(context)
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "clone").symlink_to(secrets.token_hex(8))  # Unlike a file, written atomically.
    name = f"{_clone_name(folder)}-{secrets.token_hex(6)}"
    with (folder / name).open("w") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX)
        except OSError as error:
            if not lacks_flock(error):
                raise
        try:
            yield name
        finally:
            (folder / name).unlink(missing_ok=True)


def _holders_folder(context: Context) -> Path:
    return context.state_dir / "ci" / "holders"


def _clone_name(folder: Path) -> str | None:
    link = folder / "clone"
    return str(link.readlink()) if link.is_symlink() else None
