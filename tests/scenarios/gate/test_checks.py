"""Which checks count, and which the gate waits for."""

from tests.support.landing import approved_stack, blockers, land, set_policy, titles_on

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
