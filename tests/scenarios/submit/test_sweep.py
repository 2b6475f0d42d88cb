"""Fail each remote call of a submit, before and after it takes effect. A rerun must finish.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

import pytest

from tests.support.faults import EDIT_PULL, OPEN_PULLS, PUSH, push_to, rest, run_and_be_killed
from tests.support.promises import (
    assert_branches_only_moved_forward,
    assert_lists_are_complete,
    assert_nothing_is_stray,
)
from tests.support.sweeps import EVERY_FAULT, combine, sweep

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


MERGED = "One.\n\nSecond.\n\nThree.\n"
FIRST_BODY_ENDS = {first_submit: "About A.\n", update: MERGED, update_of_ghstacks_text: MERGED}
KILLS = [fault for fault in EVERY_FAULT if "kill" in fault]


# `then` is what the author does between the fault and the rerun.
@sweep(
    "prepare then",
    [
        (first_submit, "amend", PUSH, "after", "kill"),
        (first_submit, "rerun", OPEN_PULLS, "after", "kill"),
        (first_submit, "rerun", OPEN_PULLS, "after", "502"),
        (first_submit, "rerun", rest("POST", "labels"), "after", "drop"),
        (first_submit, "amend", EDIT_PULL, "after", "kill"),
        (update, "rerun", push_to("2/base"), "after", "kill"),
        (update, "amend", push_to("1/head"), "after", "kill"),
        (update, "rerun", EDIT_PULL, "before", "502"),
        (update_of_ghstacks_text, "rerun", EDIT_PULL, "after", "kill"),
    ],
    every=combine((prepare, "rerun") for prepare in FIRST_BODY_ENDS)
    + combine(((prepare, "amend") for prepare in FIRST_BODY_ENDS), KILLS),
)
def test_a_rerun_finishes_the_job(alice, bob, github, prepare, then, fault):
    alice.set_up(prepare)
    titles = alice.git("log", "--reverse", "--format=%s", "origin/main..").split()

    fault.run(alice, *SUBMIT)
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
    assert pulls[0]["body"].replace("\r\n", "\n").endswith(FIRST_BODY_ENDS[prepare])
    assert all(len(p["labels"]) == len(p["requested_reviewers"]) == 1 for p in pulls)
    github.assert_cost(lambda: alice.run("submit"), graphql=1)


@pytest.mark.parametrize("place", [PUSH, OPEN_PULLS], ids=str)
def test_a_message_replaced_after_a_kill_still_finds_its_pull_request(alice, github, place):
    alice.stack("A")
    run_and_be_killed(alice, SUBMIT, place, "after")
    alice.commit("All new\n", {"a.txt": "new\n"}, "--amend")

    assert_nothing_is_stray(github, alice.submit().changes)
    assert github.pull(1)["title"] == "All new"


def test_another_clone_can_finish_a_killed_first_submit(alice, clone_as, github):
    alice.stack("A", "B")
    run_and_be_killed(alice, SUBMIT, OPEN_PULLS, "after")
    laptop = clone_as("alice")
    laptop.check_out("gh/alice/2/orig")

    assert_nothing_is_stray(github, laptop.submit().changes)


def test_the_branches_of_a_commit_dropped_after_a_kill_are_removed(alice, github):
    alice.stack("A", "B")
    run_and_be_killed(alice, SUBMIT, PUSH, "after")
    alice.git("reset", "--hard", "HEAD~")

    assert_nothing_is_stray(github, alice.submit().changes)


def test_the_pull_request_of_a_commit_dropped_after_a_kill_is_reported(alice):
    alice.stack("A", "B")
    run_and_be_killed(alice, SUBMIT, OPEN_PULLS, "after")
    alice.git("reset", "--hard", "HEAD~")

    assert "`stacktool close 2`" in alice.submit().err


@pytest.mark.parametrize("mishap", ["emptied", "landed", "renamed"])
def test_no_branch_stays_behind_for_a_commit_that_no_longer_needs_it(alice, bob, github, mishap):
    alice.stack("A")
    run_and_be_killed(alice, SUBMIT, PUSH, "after")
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
        run_and_be_killed(alice, SUBMIT, PUSH, "before")
    alice.git("rebase", "A")

    assert_nothing_is_stray(github, alice.submit().changes)
