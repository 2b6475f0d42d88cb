"""Running a command so that nothing in its process group outlives it, or us."""

import contextlib
import math
import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from stacktool.ci.running.jobs import Ending

GRACE_SECONDS = 5  # between TERM and KILL
_TICK_SECONDS = 0.05
_CHUNK_BYTES = 1 << 16
_PIPE_BYTES = 1 << 20  # the most that a pipe can hold

# Reads the group's id, then waits. If the pipe closes without another line, stacktool has died.
_WATCHDOG = """
read -r group && read -r _ && exit
if [ -n "$group" ] && kill -s TERM -- "-$group"; then
    left=$2
    while [ "$left" -gt 0 ] && kill -s 0 -- "-$group"; do sleep 1; left=$((left - 1)); done
    kill -s KILL -- "-$group"
fi
chmod -R u+rwx "$1"; rm -rf "$1"
"""


def run_command(
    command: str,
    directory: Path,
    env: Mapping[str, str],
    *,
    seconds: float,
    grace_seconds: float,
    cancelled: threading.Event,
    on_output: Callable[[bytes], None],
    scratch: Path,
    locks: Collection[int],
) -> int | Ending:
    """The exit status, or why the command was stopped.

    Should stacktool be killed, `locks` stay held until the group has ended and `scratch` is gone.
    """
    interrupted = threading.Event()

    def should_stop() -> bool:
        return cancelled.is_set() or interrupted.is_set()

    with (
        _watchdog(scratch, locks, grace_seconds) as watch,
        # A session of its own is also a group of its own, and has no terminal to write to.
        subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=directory,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
        # In another thread, so that the limit holds even while `on_output` is blocked.
        ThreadPoolExecutor(1) as pool,
    ):
        assert process.stdout is not None
        try:
            ending = pool.submit(_supervise, process, seconds, grace_seconds, should_stop)
            watch(process.pid)
            _pump(process.stdout.fileno(), on_output, ending.done)
            return ending.result()
        finally:
            interrupted.set()


@contextlib.contextmanager
def _watchdog(
    scratch: Path, locks: Collection[int], grace_seconds: float
) -> Iterator[Callable[[int], None]]:
    """A signal handler would not do: it needs the main thread, and KILL has none."""
    with subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "stacktool-watchdog", scratch, str(math.ceil(grace_seconds))],
        bufsize=0,
        env={"PATH": os.defpath},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=tuple(locks),
        start_new_session=True,
    ) as watchdog:

        def tell(line: object) -> None:
            assert watchdog.stdin is not None
            with contextlib.suppress(BrokenPipeError):
                watchdog.stdin.write(f"{line}\n".encode())

        yield tell
        tell("done")


def _supervise(
    process: subprocess.Popen[bytes],
    seconds: float,
    grace_seconds: float,
    should_stop: Callable[[], bool],
) -> int | Ending:
    deadline = time.monotonic() + seconds
    try:
        while not should_stop():
            with contextlib.suppress(subprocess.TimeoutExpired):
                return process.wait(_TICK_SECONDS)
            if time.monotonic() >= deadline:
                return Ending.TIMED_OUT
        return Ending.CANCELLED
    finally:
        _end_group(process, grace_seconds)


def _end_group(process: subprocess.Popen[bytes], grace_seconds: float) -> None:
    deadline = time.monotonic() + grace_seconds
    is_alive = _signal_group(process, signal.SIGTERM)
    while is_alive and time.monotonic() < deadline:
        time.sleep(_TICK_SECONDS)
        process.poll()  # Until it is reaped, the leader counts as a member.
        is_alive = _signal_group(process, 0)
    if is_alive:
        _signal_group(process, signal.SIGKILL)


def _signal_group(process: subprocess.Popen[bytes], number: int) -> bool:
    try:
        os.killpg(process.pid, number)
    except (ProcessLookupError, PermissionError):  # macOS gives the latter for zombies.
        return False
    return True


def _pump(pipe: int, on_output: Callable[[bytes], None], is_over: Callable[[], bool]) -> None:
    """Does not wait for the pipe to close: a daemon that left the group may hold it for ever."""
    bytes_left = _PIPE_BYTES
    with selectors.DefaultSelector() as selector:
        selector.register(pipe, selectors.EVENT_READ)
        while bytes_left > 0:
            was_over = is_over()
            if selector.select(0 if was_over else _TICK_SECONDS):
                if not (chunk := os.read(pipe, _CHUNK_BYTES)):
                    return
                on_output(chunk)
                bytes_left -= len(chunk) if was_over else 0
            elif was_over:
                return
