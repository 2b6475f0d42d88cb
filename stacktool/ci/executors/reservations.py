"""Giving each job its own devices, across threads, processes and users.

A reservation is a `flock`, which the kernel releases however its holder ends.
"""

import contextlib
import fcntl
import os
import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from stacktool.ci.executors.devices import Device

_RETRY_SECONDS = 0.2


def lock_folder(env: Mapping[str, str]) -> Path:
    # Not TMPDIR, which differs between the users who share the devices.
    return Path(env.get("STACKTOOL_DEVICE_LOCKS") or "/tmp/stacktool-devices")


@contextlib.contextmanager
def reserve(
    devices: Sequence[Device],
    count: int,
    folder: Path,
    cancelled: threading.Event,
    on_wait: Callable[[], None],
) -> Iterator[Mapping[Device, int]]:
    """Waits for `count` devices and yields each with its lock's descriptor; none if cancelled."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir(parents=True)
        folder.chmod(0o1777)
    has_waited = False
    while not cancelled.is_set():
        # All or none, so that two jobs never each hold half of what the other needs.
        with contextlib.ExitStack() as locks:
            held: dict[Device, int] = {}
            for device in devices:
                lock = _open_lock(folder / f"{device.accelerator}-{device.id.replace('/', '-')}")
                if not _try_lock(lock):
                    os.close(lock)
                    continue
                locks.callback(os.close, lock)
                held[device] = lock
                if len(held) == count:
                    yield held
                    return
        if not has_waited:
            has_waited = True
            on_wait()
        cancelled.wait(random.uniform(0, _RETRY_SECONDS))
    yield {}


def _open_lock(path: Path) -> int:
    flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        lock = os.open(path, flags | os.O_CREAT | os.O_EXCL)
    except FileExistsError:
        return os.open(path, flags)
    os.fchmod(lock, 0o444)  # Whatever the umask, other users must be able to open it.
    return lock


def _try_lock(lock: int) -> bool:
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
