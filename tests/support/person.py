"""A user with a clone, who runs git and stacktool."""

import json
import os
import signal
import subprocess
import sys
from contextlib import chdir
from dataclasses import dataclass
from unittest.mock import patch

from click.testing import CliRunner

from stacktool.cli.invocation import Invocation
from stacktool.cli.main import main
from stacktool.model.runtime import Clock
from tests.support.promises import assert_pulls_show_their_commits

STACKTOOL = [sys.executable, "-m", "stacktool"]
FOR_SET_UP = {"GIT_CONFIG_NOSYSTEM": "1"}


class SkippingClock(Clock):
    """Sleeping takes no time, but the clock shows it."""

    def __init__(self):
        self.slept = 0.0

    def now(self):
        return super().now() + self.slept

    def sleep(self, seconds):
        self.slept += seconds


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def changes(self):
        return self.json["changes"]

    def column(self, key):
        return [change[key] for change in self.changes]


def heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # A shell's background job ignores it.


def for_stacktool(env):
    """With the settings of `pytest --git`. They are the system's, so a test's own beat them."""
    return {**env, "GIT_CONFIG_NOSYSTEM": "0"} if "GIT_CONFIG_SYSTEM" in os.environ else env


def run_stacktool(directory, env, *args, expect=0, clock=None):
    with chdir(directory), patch.dict(os.environ, for_stacktool(env)):
        words = [str(arg) for arg in args]
        result = CliRunner().invoke(main, words, obj=Invocation(clock or SkippingClock()))
    outcome = Outcome(result.exit_code, result.stdout, result.stderr)
    assert expect is None or outcome.code == expect, result.output
    return outcome


def _with_token_up_front(env):
    """Spares each fetch and push a 401 and two runs of the credential helper."""
    index = int(env["GIT_CONFIG_COUNT"])
    return env | {
        "GIT_CONFIG_COUNT": str(index + 1),
        f"GIT_CONFIG_KEY_{index}": f"http.https://{env['GH_HOST']}.extraHeader",
        f"GIT_CONFIG_VALUE_{index}": f"Authorization: Bearer {env['GH_ENTERPRISE_TOKEN']}",
    }


class Person:
    def __init__(self, github, login, path):
        self.github = github
        self.path = path
        self.env = _with_token_up_front(github.sandbox.env(login))
        self.clock = SkippingClock()
        self.fresh_start = None

    @classmethod
    def cloning(cls, github, login, path, *options):
        person = cls(github, login, path)
        path.mkdir()
        person.git("clone", *options, github.sandbox.clone_url, ".")
        return person

    def at(self, path):
        """The same person in another directory."""
        other = Person(self.github, "alice", path)
        other.env = self.env
        return other

    def git_bytes(self, *args, stdin=b"", env=None):
        finished = subprocess.run(
            ["git", *map(str, args)],
            cwd=self.path,
            env={**os.environ, **self.env, **FOR_SET_UP, **(env or {})},
            input=stdin,
            capture_output=True,
        )
        assert finished.returncode == 0, finished.stderr + finished.stdout
        return finished.stdout

    def git(self, *args, **options):
        return self.git_bytes(*args, **options).decode(errors="replace").strip()

    def run(self, *args, expect=0):
        return run_stacktool(self.path, self.env, *args, expect=expect, clock=self.clock)

    def spawn(self, *args, **options):
        """stacktool as a process of its own, in a process group of its own."""
        return subprocess.Popen(
            [*STACKTOOL, *args],
            cwd=self.path,
            env={**os.environ, **for_stacktool(self.env)},
            start_new_session=True,
            text=True,
            **{"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
            | options,
        )

    def submit(self, *args):
        """Submit, and check that each PR then shows exactly its commit."""
        outcome = self.run("submit", "--json", *args)
        assert_pulls_show_their_commits(self, outcome.changes)
        return outcome

    def refused(self, *args, expect=3):
        """The command fails, and changes nothing here or on GitHub. Returns what it said."""
        head, outcomes = self.head(), []
        writes = self.github.writes_by(lambda: outcomes.append(self.run(*args, expect=expect)))
        assert (writes, self.head()) == ([], head)
        return outcomes[0].err

    def head(self, revision="HEAD"):
        return self.git("rev-parse", revision)

    def raw_message(self, revision="HEAD"):
        return self.git_bytes("cat-file", "commit", revision).partition(b"\n\n")[2]

    def message(self, revision="HEAD"):
        return self.raw_message(revision).decode()

    def trailers(self, revision="HEAD"):
        lines = self.git("log", "-1", "--format=%(trailers:only,unfold)", revision).splitlines()
        return dict(line.split(": ", 1) for line in lines)

    def write(self, files):
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, message, files=None, *options):
        """By default a commit titled `A` adds the file `a.txt`."""
        raw = message if isinstance(message, bytes) else message.encode()
        name = raw.split()[0].decode(errors="ignore").lower()[:20]
        files = {f"{name}.txt": f"{name}\n"} if files is None else files
        self.write(files)
        if files:
            self.git("add", "--", *files)
        options = ("--quiet", "--allow-empty", "--cleanup=verbatim", "-F", "-", *options)
        self.git("commit", *options, stdin=raw)

    def stack(self, *titles):
        for title in titles:
            self.commit(f"{title}\n\nAbout {title}.\n")

    def submitted_stack(self, *titles):
        return self.set_up(Person._submit_stack, *titles)

    def _submit_stack(self, *titles):
        self.stack(*titles)
        return self.submit()

    def set_up(self, prepare, *args):
        """Calls `prepare(self, *args)`, or copies what that led to in an earlier test.

        It may change only this clone and the sandbox, and takes and returns plain values.
        """
        if self.fresh_start is None:
            return prepare(self, *args)
        return self.fresh_start.play(prepare, *args)

    def amend(self, files=None, *, at="HEAD", replace=None):
        """Change a commit's files, or replace words in its message, and rebase what is above."""
        target, top, ref = self.git("rev-parse", at, "HEAD", "--symbolic-full-name", "HEAD").split()
        branch = top if ref == "HEAD" else ref.removeprefix("refs/heads/")
        if target != top:
            self.git("switch", "--detach", target)
        message = self.message()
        if replace:
            assert replace[0] in message
            message = message.replace(*replace)
        self.commit(message, files or {}, "--amend")
        if target != top:
            self.git("rebase", "--onto", "HEAD", target, branch)

    def rebase_interactively(self, *todo, onto="origin/main"):
        """Each line is a verb and a place in the stack, 0 for the bottom: "squash 1"."""
        commits = self.git("rev-list", "--reverse", f"{onto}..").split()
        lines = [f"{verb} {commits[int(place)]}" for verb, place in map(str.split, todo)]
        editor = f"printf '%s\\n' {' '.join(repr(line) for line in lines)} >"
        self.git("rebase", "-i", onto, env={"GIT_SEQUENCE_EDITOR": editor, "GIT_EDITOR": "true"})

    def push_to_trunk(self, message, files=None, branch="main"):
        self.check_out(branch)
        self.commit(message, files)
        self.git("push", "origin", f"HEAD:refs/heads/{branch}")

    def check_out(self, branch):
        self.git("fetch", "origin", f"+refs/heads/{branch}:refs/remotes/origin/{branch}")
        self.git("switch", "--detach", f"origin/{branch}")

    def rebase_on_trunk(self):
        self.git("pull", "--rebase", "origin", "main")

    def install_hook(self, name, script):
        self.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
        (self.path / ".git/hooks" / name).chmod(0o755)

    def install_program(self, name, script):
        """Put a shell script first on this person's PATH."""
        folder = self.path.parent / "bin"
        folder.mkdir(exist_ok=True)
        (folder / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / name).chmod(0o755)
        self.env = {**self.env, "PATH": f"{folder}:{os.environ['PATH']}"}
        return folder / name
