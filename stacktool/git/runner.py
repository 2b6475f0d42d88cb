"""Running git, so that the user's settings and language do not change its output."""

import fcntl
import io
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from threading import Thread
from typing import NamedTuple

from stacktool.errors import GitError
from stacktool.git.fixed_settings import command_of, with_pinned_settings
from stacktool.git.progress import TransferProgress

_NEUTRAL_ENV = {
    "LANGUAGE": "C",
    "LC_ALL": "C",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_GLOB_PATHSPECS": "0",
    "GIT_ICASE_PATHSPECS": "0",
    "GIT_DIFF_OPTS": "",
}
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s]+@")

_PIPE_BYTES = 1 << 20
_CHUNK_BYTES = 1 << 16
_GIT_WRITES_BYTES = 1 << 12
_FILL_SECONDS = 0.005


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)


class Finished(NamedTuple):
    """The exit status and output of a git command."""

    status: int
    stdout: bytes
    stderr: str

    @property
    def ok(self) -> bool:
        return self.status == 0

    @property
    def text(self) -> str:
        return decode(self.stdout).rstrip("\n")


class Runner:
    """Runs git in one directory, with one environment."""

    def __init__(
        self, directory: Path, env: Mapping[str, str], progress: TransferProgress | None = None
    ) -> None:
        self.directory = directory
        self.env = env
        self.progress = progress  # only where someone is watching a terminal

    def with_env(self, env: Mapping[str, str]) -> "Runner":
        """The same runner, with these variables added."""
        return Runner(self.directory, {**self.env, **env}, self.progress)

    def _start(self, args: Sequence[str], env: Mapping[str, str]) -> subprocess.Popen[bytes]:
        pipe, env = subprocess.PIPE, with_pinned_settings({**self.env, **_NEUTRAL_ENV, **env}, args)
        try:
            return subprocess.Popen(
                ["git", *args], cwd=self.directory, env=env, stdin=pipe, stdout=pipe, stderr=pipe
            )
        except FileNotFoundError as error:
            raise GitError("git was not found on PATH.", "Install git 2.34 or newer.") from error

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Finished:
        with self._start(args, env or {}) as process:
            return _finish(process, stdin)

    def transfer(self, *args: str, stdin: bytes = b"") -> Finished:
        """Run a fetch or a push, which is stopped if we are interrupted."""
        process = self._start(args, {})
        try:
            if self.progress:
                return _finish_with_progress(process, stdin, self.progress)
            return _finish(process, stdin)
        except BaseException:
            process.terminate()
            process.wait()
            raise

    def stream(self, *args: str) -> Iterator[bytes]:
        """A long output as it comes, so that we work while git does.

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
                    time.sleep(_FILL_SECONDS)
            _checked(_finish(process, b""), args)

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Finished:
        """Like `attempt`, but a failure raises GitError."""
        return _checked(self.attempt(*args, stdin=stdin, env=env), args)


def _checked(finished: Finished, args: Sequence[str]) -> Finished:
    if not finished.ok:
        raise GitError(
            f"git {command_of(args)} failed:\n{finished.stderr}",
            "Fix what git reports above, then run the same command again.",
        )
    return finished


def _finish(process: subprocess.Popen[bytes], stdin: bytes) -> Finished:
    stdout, stderr = process.communicate(stdin or None)
    return Finished(process.returncode, stdout, without_credentials(decode(stderr)).strip())


def _finish_with_progress(
    process: subprocess.Popen[bytes], stdin: bytes, progress: TransferProgress
) -> Finished:
    """This thread follows stderr, while another tends stdin and stdout."""
    stderr, process.stderr = process.stderr, None
    assert stderr is not None
    stdout: list[bytes] = []
    other = Thread(target=lambda: stdout.append(process.communicate(stdin or None)[0]), daemon=True)
    other.start()
    # Its universal newlines also end a line at the carriage return with which git redraws one.
    with io.TextIOWrapper(stderr, "utf-8", "surrogateescape") as lines:
        said = progress.follow(lines)
    other.join()
    return Finished(process.wait(), b"".join(stdout), without_credentials(said).strip())


def _widen(pipe: int) -> bool:
    if sys.platform != "linux":
        return False
    try:
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, _PIPE_BYTES)
    except OSError:
        return False
    return True
