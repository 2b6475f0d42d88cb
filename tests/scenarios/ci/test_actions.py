"""Lanes that run on GitHub Actions."""

import pytest

from tests.support.actions import Outcome, Runner, junit, workflow
from tests.support.ci import (
    ON_ACTIONS,
    Runs,
    WorkingClock,
    as_generated_workflow,
    blockers,
    ci,
    comments,
    lane,
    records,
    set_lanes,
    set_remote_lanes,
    states,
    statuses,
)


@pytest.fixture
def runner(github, sandbox, tmp_path):
    return Runner(sandbox, as_generated_workflow(github, {"RUNS": str(Runs(tmp_path).path)}))


def test_a_build_feeds_a_downstream_project_and_reports_back(alice, github, sandbox, runner):
    inputs = ["ticket", "commit", "repository", "image"]
    sandbox.add_repository("acme/models", {"e2e.yml": workflow(inputs)}, {"alice": "write"})
    set_remote_lanes(
        alice,
        lane("build", ON_ACTIONS, run="""echo "url=kernels:'$STACKTOOL_LANE" >$STACKTOOL_OUTPUT"""),
        lane("tpu", ON_ACTIONS, 'accelerator = "tpu"', folders=["build"]),
        "[ci.lanes.models]",
        ON_ACTIONS,
        'needs = ["build"]\nrepository = "acme/models"\nworkflow = "e2e.yml"\nretries = 0',
        'with.image = "$STACKTOOL_NEEDS_BUILD_URL"',
    )
    alice.commit("Kernel", {"build/a": "1"})
    alice.submit()

    started = ci(alice, "trigger")
    assert states(started) == {"1 build": "pending", "1 tpu": "pending", "1 models": "selected"}
    assert github.writes_by(lambda: ci(alice, "trigger")) == []
    assert {run.head_branch for run in runner.work()} == {"main"}
    assert states(ci(alice, "status"))["1 build"] == "passed"  # before anyone has recorded it

    ci(alice, "trigger")
    (downstream,) = runner.waiting()
    head = github.pull(1)["head"]["sha"]
    assert [downstream.inputs[name] for name in inputs[1:]] == [
        head,
        "acme/kernels",
        "kernels:'build",
    ]
    # A report can fail a run that GitHub calls a success, and no report can pass a failed one.
    sandbox.finish_run(downstream.id, "success", {"junit": {"a.xml": junit(failed=["loss"])}})
    runner.job = lambda run: Outcome("failure", {"junit": {"a.xml": junit(passed=["loss"])}})
    alice.clock = WorkingClock(runner)
    ci(alice, "trigger", "--wait", expect=1)

    (comment,) = comments(github, 1)
    assert f"acme/models/actions/runs/{downstream.id})): `kernels.loss`" in comment
    assert "the runner lacks the lane's device" in comment
    assert "Broken on the trunk" not in comment
    assert records(github, "claims") == []


@pytest.mark.long
def test_runs_are_capped_from_the_bottom_up_and_cancelled_once_superseded(
    alice, github, sandbox, runner
):
    set_remote_lanes(alice, lane("cuda", ON_ACTIONS, "max_parallel = 2"))
    sandbox.list_custom_refs(False)
    for name in "abc":
        alice.commit(name, {f"cuda/{name}": "1"})
    alice.submit()

    assert (
        "`stacktool ci trigger` starts"
        in alice.run("ci", "status", "--watch", "--timeout=0.01", expect=5).err
    )
    assert list(states(ci(alice, "trigger")).values()) == ["pending", "pending", "selected"]
    alice.amend({"cuda/b": "2"}, at="HEAD~")
    alice.submit("--ci")
    assert [run.conclusion for run in sandbox.workflow_runs()] == [None, "cancelled", None]

    github.edit(2, state="closed")
    assert "cancel cuda for #2" in ci(alice, "trigger", "--all")["steps"]
    alice.clock = WorkingClock(runner)
    assert states(ci(alice, "status", "--watch")) == {"1 cuda": "passed", "3 cuda": "passed"}
    assert len(runner.finished) == 2


@pytest.mark.long
def test_tags_go_three_to_a_push_and_only_for_trusted_authors(alice, github, sandbox):
    tagged = ["[ci.lanes.gpu]", ON_ACTIONS, 'trigger = "tag"', 'workflow = "gpu.yml"']
    set_lanes(alice, *tagged, files={".github/workflows/gpu.yml": workflow(tags=["ciflow/gpu/*"])})
    alice.stack("A", "B", "C", "D")
    alice.commit("Lenient", {".github/workflows/gpu.yml": workflow(["x"], tags=["ciflow/**"])})
    alice.submit("--ci")
    runner = Runner(sandbox, lambda run: Outcome("failure" if run.number == 1 else "success"))

    assert [run.head_branch for run in runner.work()] == [f"ciflow/gpu/{n}" for n in (1, 2, 3, 4)]
    for _ in range(3):
        ci(alice, "trigger")
        assert [run.head_branch for run in runner.work()] == ["ciflow/gpu/1"]
    rows = ci(alice, "trigger")["lanes"]
    assert "flaky" in rows[0]["reason"]
    assert "the workflow that would test it" in rows[4]["reason"]

    alice.git("switch", "--create", "outside", "origin/main")
    alice.commit("Outside")
    sandbox.propose_from_fork("mallory", alice.path, "outside")
    github.review(6)
    assert "only for authors with write access" in ci(alice, "trigger", "6")["lanes"][0]["reason"]
    assert (runner.waiting(), github.git("tag")) == ([], "")


@pytest.mark.long
def test_a_refused_dispatch_is_an_error_and_leaves_no_lease(alice, github, sandbox):
    set_lanes(alice, lane("cuda", ON_ACTIONS))
    alice.commit("Kernel", {"cuda/a": "1"})

    said = alice.run("submit", "--ci", expect=5).err

    assert "The stack is submitted" in said
    assert "stacktool-lane.yml" in said
    assert (records(github, "claims"), statuses(github, 1)) == ([], {"stacktool/cuda": "pending"})


def test_a_run_that_awaits_approval_is_no_pass(alice, github, sandbox):
    checks = {f".github/workflows/{name}.yml": workflow() for name in ("lint", "stacktool-notice")}
    set_lanes(alice, lane("cuda"), files=checks)
    alice.submitted_stack("Docs")
    head = github.pull(1)["head"]["sha"]
    sandbox.add_workflow_run(
        "stacktool-notice.yml", head, event="pull_request", needs_approval=True
    )
    assert blockers(alice) == [""]
    sandbox.add_workflow_run("lint.yml", head, event="pull_request", needs_approval=True)

    assert "lint.yml (awaits approval)" in blockers(alice)[0]


@pytest.mark.long
def test_a_crash_on_a_runner_is_not_compared_with_the_trunk(alice, runner):
    set_remote_lanes(
        alice,
        lane("cuda", ON_ACTIONS, "retries = 0", run="sh suite.sh cuda || exit 139"),
        files={"cuda/old": "bad"},
    )
    alice.commit("Kernel", {"cuda/a": "1"})
    alice.submit("--ci")
    runner.work()

    (row,) = ci(alice, "status")["lanes"]

    assert row["reason"] == "1 test failed, and the command exited with status 139"


def test_a_runner_stops_at_the_first_failure_and_needs_a_named_report(alice, runner):
    commands = {"line": "false\ntrue", "pipe": "false | tee log", "mute": "true $STACKTOOL_JUNIT"}
    set_remote_lanes(
        alice, *(lane(n, ON_ACTIONS, "retries = 0", run=c) for n, c in commands.items())
    )
    alice.commit("Kernel", {"common/a": "1"})
    alice.submit("--ci")
    runner.work()

    answer = ci(alice, "status")

    assert states(answer) == {f"1 {name}": "failed" for name in commands}
    assert "wrote no report" in answer["lanes"][-1]["reason"]
