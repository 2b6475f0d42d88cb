"""The direct layout: each PR targets the head below it."""

import pytest

from tests.support.direct import (
    assert_comments_list_the_stack,
    assert_only_direct_branches,
    direct_stack,
    files_ever_shown,
    submit_direct,
)
from tests.support.promises import (
    assert_branches_only_moved_forward,
    assert_lists_are_complete,
    assert_nothing_is_stray,
)


def reorder(person, places):
    person.rebase_interactively(*(f"pick {place}" for place in places))


def assert_each_only_ever_showed_its_own(github, titles):
    for number, title in enumerate(titles, 1):
        assert files_ever_shown(github, number) == {f"{title.lower()}.txt"}


def test_each_pull_request_targets_the_one_below_and_lists_the_stack_in_a_comment(alice, github):
    result = direct_stack(alice, "A", "B", "C")

    assert result.column("base") == ["main", "gh/alice/1/head", "gh/alice/2/head"]
    assert result.column("action") == ["created"] * 3
    assert_only_direct_branches(github, result.changes)
    assert_comments_list_the_stack(alice, result.changes)
    assert github.body(2).endswith("-->\n\nAbout B.\n")
    github.assert_cost(lambda: alice.run("submit"), graphql=1)
    assert alice.run("status", "--json").column("pr") == [1, 2, 3]


@pytest.mark.long
def test_the_repository_can_ask_for_it_and_a_flag_overrules_that(alice):
    alice.push_to_trunk("Direct", {".github/ghstack_direct": ""})
    alice.stack("A")
    assert alice.run("submit", "--json", "--dry-run").column("base") == ["main"]
    assert submit_direct(alice).column("base") == ["main"]

    alice.check_out("main")
    alice.stack("B")
    alice.submit("--no-direct")
    alice.stack("C")
    alice.submit()


@pytest.mark.long
def test_an_update_keeps_the_layout_and_never_shows_other_files(alice, bob, github):
    direct_stack(alice, "A", "B", "C")
    alice.amend({"c.txt": "new\n"})
    github.assert_cost(lambda: alice.run("submit"), graphql=2, push=1)

    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    alice.amend({"a.txt": "new\n"}, at="HEAD~2")
    alice.stack("D")
    assert "open a PR from gh/alice/4/head" in alice.run("submit", "--dry-run").out
    result = submit_direct(alice)

    assert result.column("action") == ["updated"] * 3 + ["created"]
    assert_only_direct_branches(github, result.changes)
    assert_comments_list_the_stack(alice, result.changes)
    assert_each_only_ever_showed_its_own(github, "ABCD")
    assert_branches_only_moved_forward(github)


@pytest.mark.parametrize(
    "orders", [["0213"] * 2, ["1230", "3012"], ["3012", "3210"]], ids=["swap", "up", "down"]
)
@pytest.mark.long
def test_no_reorder_merges_a_pull_request_or_shows_it_other_files(alice, github, orders):
    direct_stack(alice, "A", "B", "C", "D")

    for order in orders:
        reorder(alice, order)
        result = submit_direct(alice)

    assert_only_direct_branches(github, result.changes)
    assert_comments_list_the_stack(alice, result.changes)
    assert_each_only_ever_showed_its_own(github, "ABCD")
    assert_branches_only_moved_forward(github)


@pytest.mark.long
def test_a_commit_detached_onto_a_newer_trunk_never_shows_other_files(alice, bob, github):
    direct_stack(alice, "A", "B")
    top = alice.head()
    bob.push_to_trunk("Owned")
    alice.check_out("main")
    alice.git("cherry-pick", top)

    assert submit_direct(alice).column("base") == ["main"]
    assert_each_only_ever_showed_its_own(github, "AB")


@pytest.mark.long
def test_a_pull_request_that_is_left_out_of_a_reorder_stays_open_with_its_diff(alice, github):
    direct_stack(alice, "A", "B", "C")
    reorder(alice, "201")

    submit_direct(alice, "HEAD~")
    assert (github.pull(2)["state"], github.pull(2)["base"]["ref"]) == ("open", "gh/alice/2/base")

    assert_only_direct_branches(github, submit_direct(alice).changes)
    assert_each_only_ever_showed_its_own(github, "ABC")


@pytest.mark.long
def test_a_commit_can_be_inserted_and_another_dropped(alice, github):
    direct_stack(alice, "A", "B", "C")
    alice.stack("D")
    reorder(alice, "302")

    result = submit_direct(alice)

    assert result.column("pr") == [4, 1, 3]
    assert "`stacktool close 2`" in result.err
    assert_comments_list_the_stack(alice, result.changes)
    assert_each_only_ever_showed_its_own(github, "ABCD")


@pytest.mark.long
def test_a_flag_converts_a_stack_either_way(alice, github):
    alice.submitted_stack("A", "B")

    result = submit_direct(alice, "--direct")
    assert result.column("action") == ["updated"] * 2
    assert_only_direct_branches(github, result.changes)
    assert_comments_list_the_stack(alice, result.changes)

    result = alice.submit("--no-direct")
    assert result.column("action") == ["updated"] * 2
    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)
    assert github.rest("GET", "issues/2/comments") == []
    assert "ghstack-comment-id" not in alice.trailers()
    assert_each_only_ever_showed_its_own(github, "AB")
    github.assert_cost(lambda: alice.run("submit"), graphql=1)


@pytest.mark.long
def test_what_the_layout_cannot_show_is_refused(alice, bob, github):
    direct_stack(alice, "A", "B")
    submitted = alice.head()
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    assert "#1 is not submitted as it is now" in alice.refused("submit", "--no-stack")

    alice.git("reset", "--hard", submitted)
    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    assert alice.run("submit", "--json", "--only-changed").column("action") == ["skipped"] * 2
    alice.amend({"b.txt": "new\n"})
    assert submit_direct(alice, "--only-changed").column("action") == ["updated"] * 2

    alice.git("rebase", "--onto", "origin/main~", "origin/main")
    assert "would seem to revert" in alice.refused("submit")

    alice.rebase_on_trunk()
    alice.stack("C")
    alice.run("submit", "--no-direct", "--no-stack")
    assert "mixes the direct layout (#1 and #2)" in alice.refused("submit")


@pytest.mark.long
def test_a_reorder_waits_for_github_to_notice_each_spacer(alice, github, sandbox):
    direct_stack(alice, "A", "B", "C")
    reorder(alice, "201")
    sandbox.lag(requests=3)

    changes = alice.run("submit", "--json").changes
    sandbox.lag(requests=0)

    assert_only_direct_branches(github, changes)


def test_a_list_that_was_deleted_doubled_or_imitated_is_mended(alice, github):
    direct_stack(alice, "A", "B")
    (first,), (second,) = (github.rest("GET", f"issues/{n}/comments") for n in (1, 2))
    github.rest("DELETE", f"issues/comments/{first['id']}", "alice")
    github.rest("POST", "issues/2/comments", "alice", body=second["body"])
    imitation = github.rest("POST", "issues/1/comments", "mallory", body=first["body"])

    result = submit_direct(alice)

    github.rest("DELETE", f"issues/comments/{imitation['id']}", "mallory")
    assert_comments_list_the_stack(alice, result.changes)


@pytest.mark.long
def test_a_stack_for_another_branch_stays_there_under_a_cap_on_refs(alice, github, sandbox):
    alice.git("push", "origin", "HEAD:refs/heads/release")
    sandbox.cap_refs_per_push(2)
    alice.stack("A", "B")
    submit_direct(alice, "--direct", "--base", "release")
    reorder(alice, "10")
    assert submit_direct(alice).column("base")[0] == "release"

    github.edit(2, base="main")
    assert "#2 targets main, but this submit is for release" in alice.refused("submit")
    assert submit_direct(alice, "--base", "main").column("base")[0] == "main"
