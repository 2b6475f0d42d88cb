"""Fail each call of `ci trigger`, race two of them, and replay stacks' lives.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

import os
import signal

import pytest

from tests.bench.lanes import replay_life
from tests.support.actions import Runner, workflow
from tests.support.ci import (
    ON_ACTIONS,
    Runs,
    ci,
    comments,
    in_the_sweep,
    lane,
    records,
    set_remote_lanes,
    states,
    statuses,
)

TAGGED = f'[ci.lanes.cuda]\n{ON_ACTIONS}\ntrigger = "tag"\nworkflow = "gpu.yml"'


def submit_a_kernel(alice, *tables):
    listener = {".github/workflows/gpu.yml": workflow(tags=["ciflow/cuda/*"])}
    set_remote_lanes(alice, *tables, files=listener)
    alice.commit("Kernel", {"cuda/a": "1"})
    alice.submit()


def dispatch(alice):
    submit_a_kernel(alice, 'ci.reporters = ["alice"]', lane("cuda", ON_ACTIONS))


def collect(alice):
    dispatch(alice)
    ci(alice, "trigger")
    Runner(alice.github.sandbox).work()


def supersede(alice):
    submit_a_kernel(alice, TAGGED)
    ci(alice, "trigger")
    alice.amend({"cuda/a": "2"})
    alice.submit()


def local(alice):
    submit_a_kernel(alice, lane("cuda"))


# Each story's calls in order, with a capital for a write: GraphQL, REST or push.
STORIES = {
    dispatch: "gggrgPrgRPRrgrRGgggggrgr",
    collect: "gggrgrrPRPrgRGggggrg",
    supersede: "gggrggrggggrggrrRgPPrgPrggrPPrgrRGggggrgrGggggrgr",
    local: "gggrgPrgRGgggggrgggggrgPrgRGggggrg",
}
SAMPLE = [(dispatch, 9, "after", "kill")]
# A kill before a write, or at a read, leaves what a kill after the last write leaves.
FAULTS_OF_A_WRITE = [("before", "502"), ("after", "drop"), ("after", "kill")]
EVERY_FAULT = [
    (story, call, when, how)
    for story, calls in STORIES.items()
    for call, kind in enumerate(calls, 1)
    if kind.isupper()
    for when, how in FAULTS_OF_A_WRITE
] + [(collect, call, "before", "drop") for call in (1, 4, 5, 6, 7)]


def pytest_generate_tests(metafunc):
    is_full = metafunc.config.getoption("--every-fault")
    if "how" in metafunc.fixturenames:
        metafunc.parametrize(("story", "call", "when", "how"), EVERY_FAULT if is_full else SAMPLE)
    elif "story" in metafunc.fixturenames:
        metafunc.parametrize("story", STORIES if is_full else [dispatch])


def check_it_ran_once(alice, github, runs):
    runner = Runner(github.sandbox)
    runner.work()
    assert set(states(ci(alice, "trigger")).values()) <= {"passed", "reused"}
    assert github.writes_by(lambda: ci(alice, "trigger")) == []
    head = github.pull(1)["head"]["sha"]
    started = [
        run
        for run in github.sandbox.workflow_runs()
        if head in (run.head_sha, *run.inputs.values())
    ]
    assert len(started) + len(runs.all()) == 1
    assert {run.conclusion for run in github.sandbox.workflow_runs() if run not in started} <= {
        "cancelled"
    }
    assert (statuses(github, 1), len(comments(github, 1))) == ({"stacktool/cuda": "success"}, 1)
    assert (records(github, "claims"), github.git("tag")) == ([], "")


def test_the_sweep_knows_every_call(alice, github, tmp_path, story):
    alice.opening(story)
    Runs(tmp_path).counted_for(alice)

    traffic = github.traffic(lambda: ci(alice, "trigger"))

    calls = "".join(kind[0].upper() if writes else kind[0] for kind, writes in traffic)
    assert calls == STORIES[story]


def test_a_rerun_starts_each_job_once(alice, github, sandbox, tmp_path, story, call, when, how):
    alice.opening(story)
    runs = Runs(tmp_path).counted_for(alice)
    sandbox.hide_new_runs(1)

    if how == "kill":
        running = []
        sandbox.fail_request(call, when, "drop", lambda: os.killpg(running[0].pid, signal.SIGKILL))
        running.append(alice.spawn("ci", "trigger"))
        running[0].communicate()
        assert running[0].returncode == -signal.SIGKILL
        if story is local and not list(alice.path.glob(".git/stacktool/ci/finished/*.json")):
            is_recorded = records(github, "results")
            runs.path.write_text(runs.path.read_text() if is_recorded else "")  # It died with us.
    else:
        sandbox.fail_request(call, when, how)
    ci(alice, "trigger")

    check_it_ran_once(alice, github, runs)


@in_the_sweep
@pytest.mark.parametrize("when", ["before", "after"])
def test_another_machine_finishes_a_start_that_was_killed(alice, clone_as, github, tmp_path, when):
    alice.opening(dispatch)
    sandbox, running = github.sandbox, []
    sandbox.set_run_details("ignored")
    call = STORIES[dispatch].index("R") + 1
    sandbox.fail_request(call, when, "drop", lambda: os.killpg(running[0].pid, signal.SIGKILL))
    running.append(alice.spawn("ci", "trigger"))
    running[0].communicate()

    assert states(ci(clone_as("alice", "--bare"), "trigger", "1")) == {"1 cuda": "pending"}

    check_it_ran_once(alice, github, Runs(tmp_path))


@in_the_sweep
def test_two_at_once_start_each_job_once(alice, clone_as, github, tmp_path, story):
    alice.opening(story)
    other = clone_as("alice")
    runs = Runs(tmp_path).counted_for(alice, other)

    racers = [person.spawn("ci", "trigger", "1") for person in (alice, other)]

    assert [(racer.communicate()[1], racer.returncode)[1] for racer in racers] == [0, 0]
    check_it_ran_once(alice, github, runs)


def test_one_that_looked_before_the_other_ran_does_not_run_again(alice, bob, github, tmp_path):
    alice.opening(local)
    runs = Runs(tmp_path).counted_for(alice, bob)
    rival = lambda: bob.spawn("ci", "trigger", "1").communicate()  # noqa: E731
    github.sandbox.on_request(STORIES[local].index("P") + 1, "before", rival)

    ci(alice, "trigger")

    check_it_ran_once(alice, github, runs)


@in_the_sweep
def test_the_life_of_a_stack_takes_fourteen_runs(alice, clone_as, tmp_path):
    totals = replay_life(alice, clone_as("bob"), tmp_path).totals

    assert totals == (156, 50, 14)
