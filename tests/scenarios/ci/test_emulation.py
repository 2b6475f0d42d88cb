"""Lanes on Actions whose runner lacks the device."""

import pytest

from tests.support.actions import Runner
from tests.support.ci import (
    ON_ACTIONS,
    Runs,
    WorkingClock,
    as_generated_workflow,
    blockers,
    ci,
    lane,
    records,
    set_remote_lanes,
    statuses,
)


@pytest.fixture
def runs(tmp_path):
    return Runs(tmp_path)


@pytest.fixture
def runner(github, sandbox, runs):
    return Runner(sandbox, as_generated_workflow(github, {"RUNS": str(runs.path)}))


def submit_a_kernel(alice, emulate, *keys):
    keys = (ON_ACTIONS, 'accelerator = "tpu"', f"emulate = '''{emulate}'''", *keys)
    set_remote_lanes(alice, lane("tpu", *keys, run="exit 9"))
    alice.commit("Kernel", {"tpu/a": "1"})
    alice.submit("--ci")


@pytest.mark.long
def test_an_emulated_pass_is_marked_whatever_the_code_leaves(alice, github, runner, runs):
    submit_a_kernel(alice, 'sh suite.sh tpu && rm -f "$RUNNER_TEMP"/stacktool*/*')
    runner.work()
    assert "to be emulated" in ci(alice, "status")["lanes"][0]["reason"]
    alice.clock = WorkingClock(runner)

    (row,) = ci(alice, "trigger", "--wait")["lanes"]

    assert (row["state"], row["emulated"], row["satisfied"]) == ("passed", True, False)
    assert "only in emulation" in blockers(alice)[0]
    assert (statuses(github, 1), runs.new()) == ({"stacktool/tpu": "pending"}, ["tpu"])
    assert github.writes_by(lambda: ci(alice, "trigger")) == []

    ci(alice, "rerun")  # Only this tries for a device again.
    assert '"accelerator": "tpu"' in runner.waiting()[0].inputs["job"]


@pytest.mark.long
def test_policy_can_accept_it_and_a_retry_is_emulated_at_once(alice, github, runner, runs):
    submit_a_kernel(alice, "echo flaky >tpu/b; sh suite.sh tpu", "accept_emulated = true")
    alice.clock = WorkingClock(runner)

    (row,) = ci(alice, "trigger", "--wait")["lanes"]

    assert (row["emulated"], row["satisfied"], blockers(alice)) == (True, True, [""])
    assert (len(runner.finished), runs.new()) == (5, ["tpu"] * 4)


@pytest.mark.long
def test_code_that_says_it_lacks_a_device_starts_no_loop(alice, github, runner):
    submit_a_kernel(alice, 'touch "$RUNNER_TEMP/stacktool/no-device"')
    alice.clock = WorkingClock(runner)

    ci(alice, "trigger", "--wait", expect=1)

    assert (len(runner.finished), records(github, "claims")) == (2, [])
