"""Fail each remote call of a submit, before and after it takes effect. A rerun must finish.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

from collections.abc import Callable
from dataclasses import dataclass

import pytest

from tests.support.faults import place_of_write, run_and_be_killed
from tests.support.promises import (
    assert_branches_only_moved_forward,
    assert_lists_are_complete,
    assert_nothing_is_stray,
)
from tests.support.sweeps import Sweep, name_of, write

FLAGS = ["--reviewer", "bob", "--label", "perf"]
SUBMIT = ("submit", *FLAGS)


def first_submit(alice):
    alice.stack("A", "B")


def update(alice):
    """New code, words on both sides that must be merged, and a new commit."""
    alice.commit("A\n\nFirst.\n\nSecond.\n\nThird.\n")
    alice.stack("B")
    alice.submit(*FLAGS)
    alice.github.edit_body(1, "Third.", "Three.")
    alice.amend({"a.txt": "new\n"}, at="HEAD~", replace=("First.", "One."))
    alice.stack("C")


def update_of_ghstacks_text(alice):
    alice.commit("A\n\nFirst.\n\nSecond.\n\nThird.\n")
    alice.submit(*FLAGS)
    alice.github.edit(1, body="Stack:\n* __->__ #1\n\nFirst.\n\nSecond.\n\nThree.\n")
    alice.amend(replace=("First.", "One."))


@dataclass(frozen=True)
class Story:
    prepare: Callable
    sweep: Sweep
    first_body_ends: str


MERGED = "One.\n\nSecond.\n\nThree.\n"
STORIES = {
    "first": Story(first_submit, Sweep(SUBMIT, writes=9, most_reads=5), "About A.\n"),
    "update": Story(update, Sweep(SUBMIT, writes=9, most_reads=7), MERGED),
    "unmarked": Story(update_of_ghstacks_text, Sweep(SUBMIT, writes=3, most_reads=4), MERGED),
}
# What the author does between the fault and the rerun.
AFTERWARDS = ["rerun", "amend"]
SAMPLE = [
    ("first", write(1), "after", "kill", "amend"),
    ("first", write(2), "after", "kill", "rerun"),
    ("first", write(2), "after", "502", "rerun"),
    ("first", write(7), "after", "drop", "rerun"),
    ("first", write(8), "after", "kill", "amend"),
    ("update", write(5), "after", "kill", "rerun"),
    ("update", write(6), "after", "kill", "amend"),
    ("update", write(9), "before", "502", "rerun"),
    ("unmarked", write(2), "after", "kill", "rerun"),
]
EVERY_FAULT = [
    (name, call, when, how, then)
    for name, story in STORIES.items()
    for call, when, how in story.sweep.faults()
    for then in (AFTERWARDS if how == "kill" else ["rerun"])
]
PUSH, OPENING = write(1), write(2)


def pytest_generate_tests(metafunc):
    if "how" in metafunc.fixturenames:
        faults = EVERY_FAULT if metafunc.config.getoption("--every-fault") else SAMPLE
        metafunc.parametrize(("name", "call", "when", "how", "then"), faults, ids=name_of)


def submit_and_be_killed(alice, call, when):
    run_and_be_killed(alice, SUBMIT, place_of_write(alice, SUBMIT, call.number), when)


def test_a_rerun_finishes_the_job(alice, bob, github, sandbox, name, call, when, how, then):
    story = STORIES[name]
    alice.opening(story.prepare)
    titles = alice.git("log", "--reverse", "--format=%s", "origin/main..").split()
    place = story.sweep.place_of(call, alice)

    if how == "kill":
        run_and_be_killed(alice, SUBMIT, place, when)
    else:
        sandbox.fail_request(place, when, how)
        alice.run("submit", *FLAGS)
    if then == "amend":
        bob.push_to_trunk("Newer")
        alice.rebase_on_trunk()
        alice.amend({"late.txt": "late\n"}, replace=(f"{titles[-1]}\n\n", "Reworded\n\n"))
        titles[-1] = "Reworded"
    result = alice.submit(*FLAGS)

    assert "Conflict" not in result.err
    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)
    assert_branches_only_moved_forward(github)
    pulls = github.pulls()
    assert [pull["title"] for pull in pulls] == titles
    assert pulls[0]["body"].replace("\r\n", "\n").endswith(story.first_body_ends)
    assert all(len(p["labels"]) == len(p["requested_reviewers"]) == 1 for p in pulls)
    assert github.traffic(lambda: alice.run("submit")) == [("graphql", 0)]


@pytest.mark.parametrize("call", [PUSH, OPENING], ids=name_of)
def test_a_message_replaced_after_a_kill_still_finds_its_pull_request(alice, github, call):
    alice.stack("A")
    submit_and_be_killed(alice, call, "after")
    alice.commit("All new\n", {"a.txt": "new\n"}, "--amend")

    assert_nothing_is_stray(github, alice.submit().changes)
    assert github.pull(1)["title"] == "All new"


def test_another_clone_can_finish_a_killed_first_submit(alice, clone_as, github):
    alice.stack("A", "B")
    submit_and_be_killed(alice, OPENING, "after")
    laptop = clone_as("alice")
    laptop.check_out("gh/alice/2/orig")

    assert_nothing_is_stray(github, laptop.submit().changes)


def test_the_branches_of_a_commit_dropped_after_a_kill_are_removed(alice, github):
    alice.stack("A", "B")
    submit_and_be_killed(alice, PUSH, "after")
    alice.git("reset", "--hard", "HEAD~")

    assert_nothing_is_stray(github, alice.submit().changes)


def test_the_pull_request_of_a_commit_dropped_after_a_kill_is_reported(alice):
    alice.stack("A", "B")
    submit_and_be_killed(alice, OPENING, "after")
    alice.git("reset", "--hard", "HEAD~")

    assert "`stacktool close 2`" in alice.submit().err


@pytest.mark.parametrize("mishap", ["emptied", "landed", "renamed"])
def test_no_branch_stays_behind_for_a_commit_that_no_longer_needs_it(alice, bob, github, mishap):
    alice.stack("A")
    submit_and_be_killed(alice, PUSH, "after")
    if mishap == "emptied":
        alice.git("rm", "a.txt")
        alice.amend()
    elif mishap == "landed":
        bob.push_to_trunk("The same", {"a.txt": "a\n"})
    else:
        alice.git("branch", "--move", "other")
        alice.git("reset", "--hard", "HEAD~")

    alice.submit()

    assert github.branches() == {}


def test_two_commits_that_were_stamped_with_one_free_slot_both_get_branches(alice, github):
    for branch in "AB":
        alice.git("switch", "--create", branch, "origin/main")
        alice.stack(branch)
        submit_and_be_killed(alice, PUSH, "before")
    alice.git("rebase", "A")

    assert_nothing_is_stray(github, alice.submit().changes)
