"""Landing a direct stack, and what GitHub's native stacks make of one."""

import pytest

from stacktool.sandbox.web.rest import protections
from tests.support.direct import (
    approved_direct_stack,
    assert_landed,
    direct_stack,
    native_stacks,
    submit_direct,
)
from tests.support.landing import titles_on


@pytest.mark.parametrize("route", ["push", "merge"])
def test_a_stack_lands_bit_by_bit_even_from_a_native_stack(alice, github, sandbox, route):
    approved_direct_stack(alice, route, "A", "B", "C")
    github.rest("POST", "stacks", pull_requests=[1, 2, 3])

    assert "was dissolved" in alice.run("land", 1).err
    assert (github.pull(2)["state"], github.pull(2)["base"]["ref"]) == ("open", "main")
    assert alice.run("submit", "--json").column("action") == ["skipped", "unchanged", "unchanged"]
    alice.amend({"b.txt": "new\n"}, at="HEAD~")
    assert "`stacktool rebase`" in alice.refused("submit")

    alice.git("reset", "--hard", "topic@{1}")
    alice.rebase_on_trunk()
    submit_direct(alice)
    assert [github.files(number) for number in (2, 3)] == [["b.txt"], ["c.txt"]]
    alice.run("land", 3)

    assert titles_on(github) == ["A (#1)", "B (#2)", "C (#3)"]
    assert_landed(github, [1, 2, 3])


def test_a_queue_that_would_mark_a_dropped_pull_request_is_not_used(
    alice, github, sandbox, monkeypatch
):
    direct_stack(alice, "A", "B")
    alice.rebase_interactively("pick 1")
    submit_direct(alice)
    github.review(2)
    sandbox.add_ruleset("main", merge_queue=True)
    monkeypatch.setitem(protections._QUEUE, "merge_method", "MERGE")

    assert "does not squash" in alice.refused("land", 2, expect=2)
    assert "does not squash" in alice.run("doctor", expect=1).out


@pytest.mark.long
def test_a_reorder_dissolves_a_native_stack_and_makes_it_again(alice, github):
    direct_stack(alice, "A", "B")
    github.rest("POST", "stacks", pull_requests=[1, 2])
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    assert "dissolved" not in submit_direct(alice).err

    alice.rebase_interactively("pick 1", "pick 0")
    submit_direct(alice)

    assert native_stacks(github) == [[2, 1]]


def test_a_member_that_cannot_leave_its_native_stack_stops_the_submit(alice, github, sandbox):
    direct_stack(alice, "A", "B")
    sandbox.add_ruleset("main", merge_queue=True)
    sandbox.hold_merge_queue()
    github.graphql(
        f'mutation {{ enqueuePullRequest(input: {{pullRequestId: "{github.pull(1)["node_id"]}"}})'
        " { clientMutationId } }"
    )
    github.rest("POST", "stacks", pull_requests=[1, 2])

    said = alice.run("submit", "--no-direct", expect=5).err

    assert "#1 is in GitHub's stack 1, and cannot leave it" in said
    assert [pull["state"] for pull in github.pulls()] == ["open", "open"]


def test_a_pull_request_closed_by_the_deletion_of_its_base_is_repaired(alice, github):
    direct_stack(alice, "A", "B")
    github.rest("PUT", "pulls/1/merge", merge_method="squash")
    alice.git("push", "origin", ":gh/alice/1/head")
    alice.rebase_on_trunk()

    assert "`stacktool land --repair 2`" in alice.refused("submit")
    alice.run("land", "--repair", 2)

    assert submit_direct(alice).column("pr") == [2]
    assert github.files(2) == ["b.txt"]
