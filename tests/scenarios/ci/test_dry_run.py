"""A dry run of a `ci` command writes nothing, and lists the steps that the real run takes."""

import pytest

from tests.support.actions import Outcome, Runner
from tests.support.ci import ON_ACTIONS, ci, lane, records, set_remote_lanes, states


@pytest.fixture
def dry_run(alice, github):
    set_remote_lanes(alice, lane("cuda", ON_ACTIONS))
    alice.commit("Kernel", {"cuda/a": "1"})
    alice.submit()

    def run(*args):
        answers = []
        assert github.writes_by(lambda: answers.append(ci(alice, *args, "--dry-run"))) == []
        assert answers[0]["dry_run"]
        return answers[0]

    return run


def test_a_trigger_lists_what_it_would_start_cancel_record_and_post(alice, sandbox, dry_run):
    posts = ["post stacktool/cuda on #1", "update the comment on #1"]
    starting = ["start cuda for #1", *posts]
    assert dry_run("trigger")["steps"] == ci(alice, "trigger")["steps"] == starting

    alice.amend({"cuda/a": "2"})
    alice.submit()
    replacing = ["cancel cuda for #1", *starting]
    assert dry_run("trigger")["steps"] == ci(alice, "trigger")["steps"] == replacing

    Runner(sandbox, lambda run: Outcome("success")).work()
    assert dry_run("trigger")["steps"] == ["record the result of cuda for #1", *posts]
    ci(alice, "trigger")
    assert dry_run("trigger")["steps"] == []
    assert dry_run("rerun")["steps"] == ["run cuda for #1 again"]
    assert states(ci(alice, "status")) == {"1 cuda": "passed"}


def test_disable_and_enable_say_whether_they_would_change_anything(alice, github, dry_run):
    disable = ("disable", "cuda", "--reason", "Rack 4 is down", "--until", "2999-01-01")
    assert dry_run(*disable)["changed"]
    assert not dry_run("enable", "cuda")["changed"]

    ci(alice, *disable)
    assert not dry_run(*disable)["changed"]
    assert dry_run("enable", "cuda")["changed"]
    assert records(github, "suspensions") == ["refs/stacktool/ci/suspensions/cuda"]


def test_an_approval_lets_nothing_run(alice, sandbox, dry_run):
    sandbox.propose_from_fork("mallory", alice.path, "topic")

    assert dry_run("approve", "2", alice.head())["changed"]
    ci(alice, "trigger", "2")
    assert sandbox.workflow_runs() == []
