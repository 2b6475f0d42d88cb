"""Acting as the account that runs jobs, where that is not ours.

Everything in a job's folder is made, read and removed as that account. So no link that a job
leaves there can lead to a file that the job could not have reached itself.
"""

import os
import pwd
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self

from stacktool.ci.executors.output import plain
from stacktool.errors import ConfigError

_SECONDS_FOR_A_CHORE = 600
_BECOME = """
import os, pwd, signal, sys
user = pwd.getpwnam(sys.argv[1])
os.initgroups(user.pw_name, user.pw_gid)
os.setgid(user.pw_gid)
os.setuid(user.pw_uid)
for number in (signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
os.execv(sys.argv[2], sys.argv[2:])
"""


@dataclass(frozen=True)
class Account:
    name: str
    home: Path
    search_path: str  # ours, on which sudo is found
    by_sudo: bool

    @classmethod
    def named(cls, name: str, env: Mapping[str, str]) -> Self:
        hint = "Name an account that is only for running lanes."
        try:
            user = pwd.getpwnam(name)
        except (KeyError, ValueError):
            raise ConfigError(f"This machine has no user {name!r:.60}.", hint) from None
        if user.pw_uid in (0, os.geteuid()):
            raise ConfigError(f"Jobs that run as {name} could read stacktool's token.", hint)
        return cls(name, Path(user.pw_dir), env.get("PATH") or os.defpath, os.geteuid() != 0)

    @property
    def launch_env(self) -> dict[str, str]:
        return {"PATH": self.search_path}

    def command(self, *words: str | Path, env: Mapping[str, str] | None = None) -> list[str]:
        """It sees only `env`, which every user can read, as it is on the command line."""
        if self.by_sudo:
            become = ["sudo", "-n", "-u", self.name, "--"]
        else:
            become = [sys.executable, "-I", "-S", "-c", _BECOME, self.name]
        variables = {"PATH": os.defpath} if env is None else env
        pairs = (f"{name}={value}" for name, value in variables.items())
        return [*become, "/usr/bin/env", "-i", *pairs, *map(str, words)]

    def check(self) -> None:
        try:
            self.run("true")
        except OSError as error:
            raise ConfigError(
                f"Jobs cannot be run as {self.name}: {error}",
                f"Let this user run any command as {self.name} through sudo, with no password.",
            ) from None

    def run(self, script: str, *arguments: str | Path, stdin: IO[bytes] | None = None) -> str:
        """Only for scripts whose output no job controls. Raises OSError if it fails."""
        with self.reading(f"exec 2>&1; {script}", *arguments, stdin=stdin, errors=True) as process:
            assert process.stdout is not None
            said = process.stdout.read().decode(errors="replace").strip()
            if process.wait():
                raise OSError(plain(said[-500:]) or f"a command as {self.name} failed")
            return said

    @contextmanager
    def reading(
        self,
        script: str,
        *arguments: str | Path,
        stdin: IO[bytes] | None = None,
        errors: bool = False,
    ) -> Iterator[subprocess.Popen[bytes]]:
        """A job can stop the account's other processes, or feed them a FIFO, hence the timer."""
        with subprocess.Popen(
            self.command("/bin/sh", "-c", script, "stacktool", *arguments),
            cwd="/",
            env=self.launch_env,
            stdin=stdin or subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT if errors else subprocess.DEVNULL,
            start_new_session=True,
        ) as process:
            timer = threading.Timer(
                _SECONDS_FOR_A_CHORE, self.signal, [process.pid, signal.SIGKILL]
            )
            timer.daemon = True
            timer.start()
            try:
                yield process
            finally:
                assert process.stdout is not None
                process.stdout.close()
                process.wait()
                timer.cancel()

    def read(self, path: Path, limit: int, start: int = 0) -> bytes | None:
        """None unless it is a regular file. A negative start counts from the end."""
        script = '[ -f "$1" ] && [ ! -L "$1" ] && tail -c "$2" "$1" | head -c "$3"'
        offset = str(-start) if start < 0 else f"+{start + 1}"
        with self.reading(script, path, offset, str(limit)) as process:
            assert process.stdout is not None
            return process.stdout.read(limit) or None

    def remove(self, folder: Path) -> None:
        with self.reading('[ -L "$1" ] || chmod -R u+rwx "$1"; rm -rf "$1"', folder):
            pass

    def signal(self, group: int, number: int) -> bool:
        """Whether the group still has a member."""
        if self.by_sudo and number:
            name = signal.Signals(number).name.removeprefix("SIG")
            with self.reading('kill -s "$1" -- "-$2"', name, str(group)):
                pass
        with suppress(PermissionError):
            try:
                os.killpg(group, 0 if self.by_sudo else number)
            except ProcessLookupError:
                return False
        return True
