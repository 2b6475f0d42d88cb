"""One writing command at a time in a clone. The system frees the lock if its holder dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from stacktool.errors import RefusedError
from stacktool.repo.context import Context

_PATIENCE_SECONDS = 120


@contextmanager
def clone_lock(context: Context, command: str, dry_run: bool) -> Iterator[None]:
    if dry_run:
        yield
        return
    from filelock import FileLock, Timeout

    context.state_dir.mkdir(exist_ok=True)
    holder = context.state_dir / "lock-holder"
    lock = FileLock(context.state_dir / "lock")
    deadline = context.clock.now() + _PATIENCE_SECONDS
    is_announced = False
    while not lock.is_locked:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            who = (holder.read_text() if holder.exists() else "") or "another stacktool"
            if context.clock.now() >= deadline:
                raise RefusedError(
                    f"This clone is locked by {who}.", "Let it finish, then try again."
                ) from None
            if not is_announced:
                context.progress.relay(f"Waiting for {who} to finish.")
                is_announced = True
            context.clock.sleep(0.2)
    try:
        holder.write_text(f"`stacktool {command}` (process {os.getpid()})")
        yield
    finally:
        lock.release()
