"""Which checks count, and which the gate waits for."""

import pytest

from tests.support.landing import approved_stack, blockers, land, message_on, set_policy, titles_on

TWINS = "name: CI\non: pull_request\njobs:\n  cuda: {name: test}\n  rocm: {name: test}\n"


def head_of(github, number=1):
    return github.pull(number)["head"]["sha"]


def test_of_two_jobs_with_one_name_both_must_pass_until_a_rerun(alice, github, sandbox):
    set_policy(alice, "", {".github/workflows/ci.yml": TWINS})
    approved_stack(alice, "A")
    run = sandbox.add_workflow_run("ci.yml", head_of(github))
    for later_job in ("skipped", "success"):
        sandbox.finish_run(run, "failure", jobs={"test": ["failure", later_job]})
        assert blockers(alice, 1) == [["1 check failed: test"]]
        github.rest("POST", f"actions/runs/{run}/rerun")

    sandbox.finish_run(run)
    land(alice, 1)

    assert titles_on(github)[-1] == "A (#1)"


def test_a_later_run_that_skips_a_job_does_not_clear_its_failure(alice, github, sandbox):
    approved_stack(alice, "A")
    for conclusion in ("failure", "skipped"):
        sandbox.add_check_run(head_of(github), "test", conclusion=conclusion)

    assert blockers(alice, 1) == [["1 check failed: test"]]


@pytest.mark.parametrize("layout", [(), ("--single",)], ids=["stacked", "ordinary"])
def test_a_rebase_does_not_shed_a_red_check(alice, bob, github, layout):
    alice.stack("A")
    alice.run("submit", *layout)
    github.review(1)
    github.set_status(1, "cuda", "failure")
    for title in ("Newer", "Newest"):
        bob.push_to_trunk(title)
        alice.run("rebase")
        alice.run("submit", *layout)

    waiting = [["1 check of an earlier head not reported yet: cuda"]]
    assert blockers(alice, 1) == waiting
    alice.clock.sleep(3600)
    assert blockers(alice, 1) == waiting
    assert (
        "failing checks were ignored: cuda"
        in alice.run("land", 1, "--ignore-failing", "--dry-run").out
    )

    github.set_status(1, "cuda", "success")
    land(alice, 1)
    assert "Waived" not in message_on(github)


def test_a_check_that_no_longer_runs_is_awaited_only_for_a_while(alice, github, sandbox):
    alice.submitted_stack("A")
    sandbox.add_check_run(head_of(github), "docs", conclusion="success")
    sandbox.add_check_run(
        head_of(github), "notice", conclusion="success", workflow="stacktool notice"
    )
    alice.amend({"a.txt": "new\n"})
    alice.submit()
    github.review(1)
    assert blockers(alice, 1) == [["1 check of an earlier head not reported yet: docs"]]

    alice.clock.sleep(600)
    land(alice, 1)

    assert titles_on(github) == ["A (#1)"]
