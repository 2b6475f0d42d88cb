"""A clone on a file system that has no locks, as on some clusters."""

import errno
import fcntl
import os

import pytest

from tests.support.ci import Runs, ci, lane, set_lanes, states
from tests.support.faults import PUSH, meanwhile
from tests.support.writing_commands import WRITING_COMMANDS

REFUSAL = """
import fcntl, os
def flock(*_):
    raise OSError({number}, os.strerror({number}))
fcntl.flock = flock
"""


@pytest.fixture(params=["ENOSYS", "ENOLCK"])
def alice(alice, request, tmp_path, monkeypatch):
    """The system call fails in this process, and in each Python that she starts."""
    refusal = REFUSAL.format(number=getattr(errno, request.param))
    (tmp_path / "sitecustomize.py").write_text(refusal)
    alice.env = {**alice.env, "PYTHONPATH": str(tmp_path)}
    monkeypatch.setattr(fcntl, "flock", fcntl.flock)
    exec(refusal, {})
    return alice


def test_a_second_command_is_still_kept_out(alice, sandbox):
    alice.stack("A")
    second = []

    with (
        meanwhile(sandbox, PUSH, "before", lambda: second.append(alice.run("unlink", expect=None))),
        alice.spawn("submit") as first,
    ):
        said = first.communicate()[1]

    assert (first.returncode, second[0].code) == (0, 3), said
    assert f"locked by `stacktool submit` (process {first.pid})" in second[0].err
    assert alice.submit().column("action") == ["unchanged"]


def test_a_lock_left_by_another_node_is_named(alice):
    words = WRITING_COMMANDS["first submit"].start(alice)
    alice.write({".git/stacktool/soft-lock": f"{os.getpid()}\nanother-node\n"})
    left = alice.path / ".git/stacktool/soft-lock"

    assert f"delete {left}" in alice.refused(*words)

    left.unlink()
    WRITING_COMMANDS["first submit"].finish(alice)


def test_a_running_lane_is_not_taken_for_dead(alice, tmp_path):
    started, go_on = tmp_path / "started", tmp_path / "go-on"
    for pipe in (started, go_on):
        os.mkfifo(pipe)
    set_lanes(alice, lane("cuda", run=f"echo > {started}; cat {go_on}; sh suite.sh cuda"))
    runs = Runs(tmp_path).counted_for(alice)
    alice.commit("Kernel", {"cuda/kernel.txt": "fast\n"})
    alice.submit()

    with alice.spawn("ci", "trigger") as first:
        started.read_text()
        try:
            meanwhile = ci(alice, "trigger", "--dry-run")
        finally:
            go_on.write_text("")
        said = first.communicate()[1]

    assert (first.returncode, states(meanwhile)) == (0, {"1 cuda": "pending"}), said
    assert (states(ci(alice, "status")), runs.all()) == ({"1 cuda": "passed"}, ["cuda"])
