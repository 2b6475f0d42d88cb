"""Telling that the process behind a claim has died, where it ran in this clone.

Other machines can only wait for the claim to expire, and so can a file system without locks.
"""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stacktool.context import Context
from stacktool.state.lock import lacks_flock


@contextmanager
def holding(context: Context) -> Iterator[str]:
    """Yields this process's name. The system drops the lock when it ends, however that is."""
    folder = _folder(context)
    folder.mkdir(parents=True, exist_ok=True)
    with suppress(FileExistsError):
        (folder / "clone").symlink_to(secrets.token_hex(8))  # Made and filled in one step.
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


def is_from_here(context: Context, holder: str) -> bool:
    clone, _, process = holder.partition("-")
    return process.isalnum() and clone == _clone_name(_folder(context))


def has_died(context: Context, holder: str) -> bool:
    if not is_from_here(context, holder):
        return False
    try:
        with (_folder(context) / holder).open() as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        return not lacks_flock(error)
    return True


def _folder(context: Context) -> Path:
    return context.state_dir / "ci" / "holders"


def _clone_name(folder: Path) -> str | None:
    link = folder / "clone"
    return str(link.readlink()) if link.is_symlink() else None
