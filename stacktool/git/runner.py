"""Running git, in a way that the user's settings cannot bend."""

import re
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stacktool.errors import GitError
from stacktool.git.pinned import command_of, with_pinned_settings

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
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/@\s]++@")


def decode(raw: bytes) -> str:
    return raw.decode("utf-8", "surrogateescape")


def encode(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")


def without_credentials(text: str) -> str:
    return _URL_CREDENTIALS.sub("", text)


class Finished(NamedTuple):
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
        self.directory = directory
        self.env = env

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

    def attempt_remotely(self, *args: str, stdin: bytes = b"") -> Finished:
        """Through GitPython, which ends a fetch or push if we are interrupted.

        It takes longer to load than a local query takes to answer, so those do without it.
        """
        git = load_gitpython()(self.directory)
        env = {**self.env, **_NEUTRAL_ENV}
        running = git.execute(["git", *args], istream=subprocess.PIPE, as_process=True, env=env)
        return _finish(running.proc, stdin)

    def run(self, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> Finished:
        finished = self.attempt(*args, stdin=stdin, env=env)
        if not finished.ok:
            raise GitError(
                f"git {command_of(args)} failed:\n{finished.stderr}",
                "Put that right, then run the same command again.",
            )
        return finished


def load_gitpython() -> Any:
    from git.cmd import Git

    return Git


def _finish(process: subprocess.Popen[bytes], stdin: bytes) -> Finished:
    stdout, stderr = process.communicate(stdin or None)
    return Finished(process.returncode, stdout, without_credentials(decode(stderr)).strip())
