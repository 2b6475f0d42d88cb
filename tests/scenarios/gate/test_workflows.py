"""A workflow that runs for a PR is a check, also before any of its jobs has reported."""

import pytest

from tests.support.landing import (
    approved_stack,
    blockers,
    land,
    ordinary_pull,
    set_policy,
    titles_on,
)

AWAITED = [["1 workflow not reported yet: ci.yml"]]


def workflows(**triggers):
    return {
        f".github/workflows/{name.replace('_', '-')}.yml": f"on: {on}\njobs: {{test: {{}}}}\n"
        for name, on in triggers.items()
    }


def head_of(github):
    return github.pull(1)["head"]["sha"]


def test_only_a_workflow_that_runs_for_the_pull_is_awaited(alice, github, sandbox):
    files = workflows(
        ci="{pull_request: {paths: [a.txt]}}",
        docs="{pull_request: {paths: ['docs/**']}}",
        trunk_only="{pull_request: {branches: [main]}, push: {branches: [main]}}",
        labelled="{pull_request: {types: [labeled]}}",
        stacktool_notice="pull_request",
    )
    set_policy(alice, "", files)
    approved_stack(alice, "A")
    assert blockers(alice, 1) == AWAITED

    run = sandbox.add_workflow_run("ci.yml", head_of(github))
    assert blockers(alice, 1) == [["1 check still pending: test"]]
    sandbox.finish_run(run)
    land(alice, 1)

    assert titles_on(github)[-1] == "A (#1)"


@pytest.mark.long
def test_a_workflow_that_never_starts_is_awaited_only_for_a_while(alice, github):
    set_policy(alice, "", workflows(ci="push"))
    approved_stack(alice, "A")

    assert "Waiting for #1: 1 workflow not reported" in land(alice, 1, "--wait").err

    assert 500 < alice.clock.slept < 700
    assert titles_on(github)[-1] == "A (#1)"


@pytest.mark.long
def test_a_run_that_awaits_approval_blocks_for_good_and_is_linked(alice, github, sandbox, bot):
    set_policy(alice, "", workflows(ci="pull_request"))
    approved_stack(alice, "A")
    run = sandbox.add_workflow_run("ci.yml", head_of(github), needs_approval=True)
    url = github.rest("GET", f"actions/runs/{run}")["html_url"]
    alice.clock.sleep(3600)

    assert blockers(alice, 1, "--ignore-failing") == [[f"ci.yml (awaits approval): {url}"]]
    assert f"`ci.yml (awaits approval):` <{url}>" in bot.say(1, "@stackbot land")

    github.rest("POST", f"actions/runs/{run}/approve")
    sandbox.finish_run(run)
    bot.dispatch(verdicts=(1,))
    assert titles_on(github)[-1] == "A (#1)"


@pytest.mark.long
def test_a_run_that_fails_before_it_has_a_job_is_red(alice, github, sandbox):
    set_policy(alice, "", workflows(ci="pull_request"))
    approved_stack(alice, "A")
    sandbox.finish_run(sandbox.add_workflow_run("ci.yml", head_of(github)), "startup_failure")
    assert blockers(alice, 1) == [["1 check failed: ci.yml"]]

    sandbox.finish_run(sandbox.add_workflow_run("ci.yml", head_of(github)))
    land(alice, 1)


@pytest.mark.long
def test_a_workflow_that_the_pull_adds_is_awaited_unless_it_skips_ci(alice, github):
    alice.commit("A\n", workflows(ci="pull_request"))
    github.review(ordinary_pull(alice, "topic", "A"))
    assert blockers(alice, 1) == AWAITED

    alice.commit("Again [skip ci]\n", {}, "--allow-empty")
    alice.git("push", "origin", "HEAD:topic")
    github.review(1)
    land(alice, 1)


@pytest.mark.long
def test_the_wait_counts_from_the_push_and_not_from_the_commit(alice, github, sandbox):
    set_policy(alice, "", workflows(ci="pull_request"))
    alice.stack("A", "B")
    alice.git("push", "origin", "HEAD~:refs/heads/topic")
    github.rest("POST", "pulls", "alice", head="topic", base="main", title="A")
    sandbox.advance_clock(3600)
    alice.clock.sleep(3600)
    alice.git("push", "origin", "HEAD:topic")
    github.review(1)

    assert blockers(alice, 1) == AWAITED


@pytest.mark.long
def test_a_retarget_starts_no_workflow_and_none_is_awaited(alice, github, sandbox):
    set_policy(alice, "", workflows(ci="{pull_request: {branches: [main]}}"))
    approved_stack(alice, "A")
    sandbox.protect("main", approvals=1)

    land(alice, 1)

    assert alice.clock.slept < 60


@pytest.mark.long
def test_another_ci_service_is_awaited_until_it_reports(alice, github):
    set_policy(alice, "", {".circleci/config.yml": "version: 2.1\n"})
    approved_stack(alice, "A")
    assert blockers(alice, 1) == [["1 workflow not reported yet: .circleci"]]

    github.set_status(1, "ci/circleci: build", "success")
    land(alice, 1)


@pytest.mark.long
@pytest.mark.parametrize("state", ["failure", "pending"])
def test_a_check_that_has_not_passed_outlasts_a_rebase_and_the_wait(alice, bob, github, state):
    approved_stack(alice, "A")
    github.set_status(1, "cuda", state)
    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    alice.submit()
    github.set_status(1, "lint", "success")
    alice.clock.sleep(3600)

    assert blockers(alice, 1) == [["1 check of an earlier head not reported yet: cuda"]]
    land(alice, 1, "--ignore-failing")


@pytest.mark.long
def test_a_failure_is_forgotten_once_the_pull_leaves_its_paths(alice, github, sandbox):
    set_policy(alice, "", workflows(ci="{pull_request: {paths: ['*.cu']}}"))
    alice.commit("A\n", {"a.txt": "a\n", "a.cu": "bad\n"})
    alice.submit()
    sandbox.finish_run(sandbox.add_workflow_run("ci.yml", head_of(github)), "failure")
    alice.git("rm", "a.cu")
    alice.git("commit", "--amend", "--no-edit")
    alice.submit()
    github.review(1)
    alice.clock.sleep(600)

    land(alice, 1)
