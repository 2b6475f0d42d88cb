"""The progress bar of a long fetch or push."""

import io
import json
import os
import pty
import threading
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress
from unittest.mock import patch

import click
import pytest

from stacktool.cli.invocation import Invocation
from stacktool.cli.main import main
from tests.support.person import SkippingClock, for_stacktool

MANY_FILES = {f"kernels/{number}.cu": f"{number}\n" for number in range(120)}


class RacingClock(SkippingClock):
    """Each look at it finds two more seconds gone, so every transfer is a long one."""

    def now(self):
        self.slept += 2
        return super().now()


class StoppedClock(SkippingClock):
    def now(self):
        return 1_700_000_000 + self.slept


def with_terminal_as_stderr(person, clock, *args):
    """The exit code, stdout, and all that was drawn on the terminal."""
    ours, theirs = pty.openpty()
    drawn, out = [], io.StringIO()

    def watch():
        with suppress(OSError):
            while chunk := os.read(ours, 4096):
                drawn.append(chunk)

    watcher = threading.Thread(target=watch)
    watcher.start()
    env = {**for_stacktool(person.env), "TERM": "xterm-256color", "COLUMNS": "100"}
    with (
        os.fdopen(theirs, "w", encoding="utf-8") as terminal,
        chdir(person.path),
        patch.dict(os.environ, env),
        redirect_stdout(out),
        redirect_stderr(terminal),
        pytest.raises(SystemExit) as ended,
    ):
        main(args, obj=Invocation(clock))
    watcher.join()
    os.close(ours)
    return ended.value.code, out.getvalue(), click.unstyle(b"".join(drawn).decode())


def test_a_long_push_shows_a_bar_and_leaves_the_json_alone(alice):
    alice.commit("A\n", MANY_FILES)

    code, out, screen = with_terminal_as_stderr(alice, RacingClock(), "submit", "--json")

    assert (code, json.loads(out)["changes"][0]["pr"]) == (0, 1)
    assert "Sending objects ━" in screen


def test_a_long_fetch_shows_a_bar(alice, bob):
    bob.commit("Many\n", MANY_FILES)
    bob.git("push", "origin", "HEAD:main")
    alice.stack("A")

    code, _, screen = with_terminal_as_stderr(alice, RacingClock(), "status")

    assert code == 0
    assert "Receiving objects ━" in screen


def test_a_short_push_shows_no_bar(alice):
    alice.stack("A")

    code, _, screen = with_terminal_as_stderr(alice, StoppedClock(), "submit")

    assert code == 0
    assert "objects" not in screen


def test_a_refused_push_is_explained_without_the_progress_lines(alice, sandbox):
    alice.stack("A")
    alice.git("config", "commit.gpgSign", "false")
    sandbox.require_signatures()

    code, _, screen = with_terminal_as_stderr(alice, StoppedClock(), "submit")

    assert code == 5
    assert "git push failed" in screen
    assert "objects" not in screen


def test_without_a_terminal_gitpython_is_not_loaded(alice):
    alice.stack("A")
    alice.env["PYTHONPROFILEIMPORTTIME"] = "1"

    said = alice.spawn("submit").communicate()[1]

    loaded = {line.rpartition("| ")[2].strip() for line in said.splitlines()}
    assert "stacktool.git.transport" in loaded
    assert not loaded & {"git", "github", "rich.progress_bar"}
