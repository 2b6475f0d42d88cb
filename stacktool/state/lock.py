"""One writing command at a time in a clone. The system frees the lock if its holder dies."""

import errno
import fcntl
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path

from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.state.files import make_way
from stacktool.state.paused import refuse_if_unfinished

_LONGEST_WAIT_SECONDS = 120
_LONGEST_NAME = 200
_SOFT_LOCK = "soft-lock"
# Some cluster file systems are mounted without locks, and NFS may run without its lock daemon.
_WITHOUT_FLOCK = (errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, errno.ENOLCK)


def lacks_flock(error: OSError) -> bool:
    return error.errno in _WITHOUT_FLOCK


@contextmanager
def clone_lock(context: Context, command: str, *, while_paused: bool = False) -> Iterator[None]:
    """Refuses during a paused operation, when HEAD may hold only part of the stack.

    `while_paused` is for work that does not read HEAD. A dry run takes no lock.
    """
    with nullcontext() if context.dry_run else _locked(context, command):
        if not while_paused:
            refuse_if_unfinished(context.clone, allows_edit_stop=True)
        yield


@contextmanager
def _locked(context: Context, command: str) -> Iterator[None]:
    context.state_dir.mkdir(exist_ok=True)
    path, holder = context.state_dir / "lock", context.state_dir / "lock-holder"
    make_way(path)
    deadline = context.clock.now() + _LONGEST_WAIT_SECONDS
    announced = None
    while (release := _take(path)) is None:
        who = _name_in(holder)
        if context.clock.now() >= deadline:
            raise RefusedError(f"This clone is locked by {who}.", _locked_hint(path))
        if who != announced:
            context.progress.relay(f"Waiting for {who} to finish.")
            announced = who
        context.clock.sleep(0.2)
    try:
        with suppress(OSError):  # The name is only a courtesy.
            make_way(holder)
            holder.write_text(f"`stacktool {command}` (process {os.getpid()})")
        yield
    finally:
        release()


def _take(path: Path) -> Callable[[], None] | None:
    """Returns the function that releases it, or None if it is held. filelock loads too slowly."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        os.close(descriptor)
        if isinstance(error, BlockingIOError):
            return None
        if lacks_flock(error):
            return _take_by_creating(path.with_name(_SOFT_LOCK))
        raise
    return lambda: os.close(descriptor)


def _take_by_creating(path: Path) -> Callable[[], None] | None:
    from filelock import SoftFileLock, Timeout

    make_way(path)
    lock = SoftFileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock.release


def _locked_hint(path: Path) -> str:
    """A lock that is only a file can outlive its holder, which may have run on another node."""
    soft = path.with_name(_SOFT_LOCK)
    if_dead = f" If it no longer runs, delete {soft}." if soft.exists() else ""
    return f"Let it finish, then try again.{if_dead}"


def _name_in(holder: Path) -> str:
    with suppress(OSError, ValueError), holder.open() as file:
        if (name := file.read(_LONGEST_NAME)).startswith("`stacktool "):
            return name
    return "another stacktool"
