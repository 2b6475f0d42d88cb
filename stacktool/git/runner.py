"""Running git, in a way that the user's settings cannot bend."""

import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from stacktool.errors import GitError

_NEUTRAL_ENV = {
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_LITERAL_PATHSPECS": "1",
    "GIT_GLOB_PATHSPECS": "0",
    "GIT_ICASE_PATHSPECS": "0",
    "GIT_DIFF_OPTS": "",
}
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]+@")


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)


@dataclass(frozen=True)
class Finished:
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
    def __init__(self, directory: Path, env: Mapping[str, str]) -> None:
        try:
            from git.cmd import Git
        except ImportError as error:
            raise GitError("git was not found on PATH.", "Install git 2.34 or newer.") from error
        self.directory = directory
        self.env = env
        self._git: Any = Git(directory)

    def _start(self, args: Sequence[str], env: Mapping[str, str] | None) -> Any:
        return self._git.execute(
            ["git", *args],
            istream=subprocess.PIPE,
            as_process=True,
            env={**self.env, **_NEUTRAL_ENV, **(env or {})},
        )

    def stream(self, *args: str) -> Iterator[bytes]:
        """The output as it comes, so that we work while git does."""
        running = self._start(args, {"GIT_FLUSH": "0"})
        while chunk := running.proc.stdout.read1(1 << 16):
            yield chunk
        _, stderr = running.proc.communicate()
        if running.proc.returncode:
            raise GitError(f"git {args[0]} failed:\n{decode(stderr).strip()}")

    def attempt(
        self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
    ) -> Finished:
        running = self._start(args, env)
        stdout, stderr = running.proc.communicate(stdin)
        return Finished(
            running.proc.returncode, stdout, without_credentials(decode(stderr)).strip()
        )

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Finished:
        finished = self.attempt(*args, stdin=stdin, env=env)
        if not finished.ok:
            name = next(arg for arg in args if not arg.startswith("-") and "=" not in arg)
            raise GitError(f"git {name} failed:\n{finished.stderr}")
        return finished
