"""Reading a long output of git while it is being written."""

import fcntl
import os
import sys
import time
from collections.abc import Iterator

from stacktool.errors import GitError
from stacktool.git.runner import Runner, decode, without_credentials

_PIPE_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 16
_GIT_WRITES_BYTES = 1 << 12
_NAP_SECONDS = 0.005


class Streamer(Runner):
    def chunks(self, *args: str) -> Iterator[bytes]:
        """The output as it comes, so that we work while git does.

        A reader that waits on the pipe is woken for each small write, which costs as much as the
        work itself and keeps both processes on one core. So it lets a wide pipe fill instead.
        """
        with self._start(args, {"GIT_FLUSH": "0"}) as process:
            assert process.stdout is not None
            pipe = process.stdout.fileno()
            is_wide = _widen(pipe)
            while chunk := os.read(pipe, _CHUNK_BYTES):
                yield chunk
                if is_wide and _GIT_WRITES_BYTES <= len(chunk) < _CHUNK_BYTES:
                    time.sleep(_NAP_SECONDS)
            complaint = without_credentials(decode(process.communicate()[1])).strip()
        if process.returncode:
            raise GitError(f"git {args[0]} failed:\n{complaint}")


def _widen(pipe: int) -> bool:
    if sys.platform != "linux":
        return False
    try:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    except OSError:
        return False
    return True
