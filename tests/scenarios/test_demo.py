"""`stacktool demo` runs the real commands and leaves nothing behind."""

import os
import subprocess

import pytest

from tests.support.person import STACKTOOL


@pytest.fixture
def demo(tmp_path, sealed_home):
    # Settings that would wreck the tour if it obeyed them.
    (sealed_home / ".gitconfig").write_text("[commit]\ngpgSign = true\n[gpg]\nprogram = false\n")

    def run(*flags, typed=""):
        env = {**os.environ, "TMPDIR": str(tmp_path), "SHELL": "/bin/sh"}
        command = [*STACKTOOL, "demo", *flags]
        finished = subprocess.run(command, env=env, input=typed, capture_output=True, text=True)
        assert (finished.returncode, finished.stderr) == (0, "")
        assert list(tmp_path.iterdir()) == []
        return finished.stdout

    return run


@pytest.mark.long
def test_the_tour_shows_each_command_with_its_output(demo):
    shown = demo()

    assert "$ stacktool submit --reviewer bob\ncreated   #3" in shown
    assert "D2  #2  Subtract the row maximum in softmax\npartly reverted" in shown
    assert "$ stacktool land\nlanded      #2" in shown
    assert "+#if defined(USE_ROCM)\n" in shown
    assert "emulated" in shown.partition("$ stacktool ci trigger")[2].partition("$ ")[0]
    assert "✓ ready to land" in shown
    assert "$ stacktool close 3\nclosed    #3" in shown


@pytest.mark.long
def test_the_shell_opens_in_the_clone(demo):
    shown = demo("--shell", typed="stacktool submit --short\n. ../github/bob.env\nstacktool auth\n")

    assert "/acme/kernels/pull/3" in shown
    assert "You are bob" in shown
