"""Submitting part of a stack, and stacks for other branches than the default."""

import pytest

from tests.scenarios.submit.test_ghstack_2020 import RESOLVED, submit_as_in_2020
from tests.support.promises import assert_lists_are_complete, assert_nothing_is_stray


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (["HEAD~"], "AB"),
        (["--no-stack"], "C"),
        (["--no-stack", "HEAD~"], "B"),
        (["-S", "HEAD~2", "HEAD"], "AC"),
        (["HEAD~2..HEAD"], "BC"),
        (["origin/main"], ""),
    ],
)
def test_only_the_named_commits_are_submitted_and_the_rest_can_follow(
    alice, github, words, expected
):
    alice.stack("A", "B", "C")

    alice.submit(*words)
    assert "".join(pull["title"] for pull in github.pulls()) == expected

    result = alice.submit()
    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)


@pytest.mark.long
def test_an_unselected_edit_is_neither_pushed_nor_later_called_stale(alice, github):
    alice.submitted_stack("A", "B")
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    alice.amend({"b.txt": "new\n"}, replace=("About B", "More on B"))
    before = github.branches()["gh/alice/2/orig"]

    assert alice.submit("#1").column("action") == ["updated", "skipped"]
    assert github.branches()["gh/alice/2/orig"] == before
    assert "About B" in github.body(2)
    assert alice.submit().column("action") == ["unchanged", "updated"]


def test_a_commit_above_an_unsubmitted_one_is_pointed_out(alice):
    alice.stack("A", "B")

    assert '#1 stands on "A", which has no PR yet' in alice.submit("--no-stack").err


def test_from_the_middle_of_a_stack_the_list_keeps_the_open_pull_requests_above(alice, github):
    alice.submitted_stack("A", "B", "C", "D")
    github.edit(4, state="closed")
    alice.git("switch", "--detach", "HEAD~2")
    alice.amend({"b.txt": "new\n"})

    result = alice.submit()

    assert github.listed(1) == ["#3", "#2", "__->__ #1"]
    assert result.json["dropped"] == []


def test_commits_of_another_branch_are_refused(alice):
    alice.stack("A")
    alice.git("switch", "--create", "other", "origin/main")
    alice.stack("B")

    assert "not between main and HEAD" in alice.refused("submit", "topic", expect=2)


@pytest.mark.parametrize("words", ["nonsense", "a..b", "#7", "--output=x", "--all..x"])
def test_revisions_that_name_nothing_are_usage_errors(alice, words):
    alice.stack("A")

    assert words in alice.refused("submit", "--", words, expect=2)


@pytest.fixture
def release(alice, bob):
    bob.commit("Release\n")
    bob.git("push", "origin", "HEAD:refs/heads/release/2.1")
    bob.push_to_trunk("Newer")
    alice.git("fetch")
    alice.git("reset", "--hard", "origin/release/2.1")
    alice.stack("A")
    return alice.submit("-B", "release/2.1")


@pytest.mark.long
def test_the_base_is_remembered_in_the_commit(alice, clone_as, github, release):
    alice.stack("B")
    assert alice.submit().column("title") == ["A", "B"]

    carol = clone_as("carol", "--single-branch")
    carol.check_out("gh/alice/2/orig")
    status = carol.run("status", "--json")

    assert (status.json["trunk"], status.column("pr")) == ("release/2.1", [1, 2])
    assert "base=release/2.1" in github.git("log", "-1", "--format=%B", "gh/alice/2/orig")


@pytest.mark.long
def test_a_stack_moved_to_the_default_branch_must_say_so(alice, github, release):
    alice.git("rebase", "--onto", "origin/main", "HEAD~")

    assert "stacktool submit --base main" in alice.refused("submit")
    assert alice.submit("--base", "main").column("pr") == [1]
    assert "base=" not in alice.message()
    assert github.writes_by(alice.submit) == []


@pytest.mark.parametrize("base", ["missing", "a b", "-x", ""])
def test_a_base_that_is_no_branch_is_a_usage_error(alice, base):
    alice.stack("A")

    assert "branch" in alice.refused("submit", f"--base={base}", expect=2)


def test_a_changed_default_branch_is_followed(alice, bob, sandbox):
    alice.submitted_stack("A")
    bob.git("push", "origin", "HEAD:refs/heads/trunk")
    sandbox.set_default_branch("trunk")

    assert alice.submit().json["trunk"] == "trunk"
    assert alice.run("status", "--local", "--json").json["trunk"] == "trunk"


@pytest.mark.long
def test_a_stack_from_ghstack_on_another_branchs_tip_needs_its_base_named(alice, bob, github):
    bob.git("push", "origin", "HEAD:refs/heads/release")
    bob.push_to_trunk("Newer")
    alice.stack("A")
    submit_as_in_2020(alice, RESOLVED)
    alice.amend({"a.txt": "new\n"})

    assert "stands on the tip of release" in alice.refused("submit")

    assert alice.submit("--base", "release").json["trunk"] == "release"
    assert github.writes_by(alice.submit) == []
