"""`rebase` as a comment."""

import pytest

from stacktool.errors import ConflictError, RefusedError
from tests.support.bot_commands import assert_on_trunks_tip, commands_fixture  # noqa: F401
from tests.support.direct import direct_stack
from tests.support.landing import land, ordinary_pull
from tests.support.promises import assert_branches_only_moved_forward


def submit_in(layout, person, *titles):
    return direct_stack(person, *titles) if layout == "direct" else person.submitted_stack(*titles)


@pytest.mark.long
@pytest.mark.parametrize("layout", ["classic", "direct"])
def test_the_whole_stack_moves_and_its_author_can_follow(commands, alice, bob, github, layout):
    submit_in(layout, alice, "A", "B", "C")
    github.edit_body(2, "About B.", "Better words.")
    bob.push_to_trunk("News")
    commands.start_afresh(is_partial=True)

    answer = commands.run(2, "rebase")

    assert answer.new_heads == (1, 2, 3)
    assert list(commands.home.glob("**/*.promisor"))
    assert_on_trunks_tip(github, {1: "a.txt", 2: "b.txt", 3: "c.txt"})
    assert_branches_only_moved_forward(github)
    authors = "log", "-3", "--format=%an %ae %ad %s"
    assert github.git(*authors, "gh/alice/3/orig") == alice.git(*authors)
    assert "Better words." in github.body(2)
    assert github.writes_by(lambda: commands.run(1, "rebase")) == []

    alice.run("pull")
    alice.run("submit")
    assert_on_trunks_tip(github, {1: "a.txt", 2: "b.txt", 3: "c.txt"})
    assert [ref for ref, *_ in github.ref_moves if ref.endswith("/head")] == []


@pytest.mark.long
@pytest.mark.parametrize("layout", ["classic", "direct"])
def test_what_has_landed_is_dropped_and_approvals_stay(commands, alice, bob, github, layout):
    submit_in(layout, alice, "A", "B")
    github.review(1)
    github.review(2)
    land(bob, "1")

    assert commands.run(2, "rebase").new_heads == (2,)

    assert_on_trunks_tip(github, {2: "b.txt"})
    assert "#1 is " in commands.refused(1, "rebase", RefusedError)
    assert land(bob, "2").column("action")[-1] == "landed"


@pytest.mark.long
def test_a_lower_change_that_was_submitted_alone_keeps_its_new_version(commands, alice, github):
    alice.submitted_stack("A", "B")
    alice.amend({"a.txt": "newer\n"}, at="HEAD~")
    alice.run("submit", "HEAD~")

    commands.run(2, "rebase")

    assert github.git("show", "gh/alice/2/head:a.txt") == "newer"
    assert_on_trunks_tip(github, {1: "a.txt", 2: "b.txt"})


@pytest.mark.parametrize("layout", ["classic", "direct"])
def test_a_colleagues_push_is_not_lost(commands, alice, bob, layout):
    submit_in(layout, alice, "A", "B")
    bob.push_to_trunk("Suggestion", branch="gh/alice/2/head")
    bob.push_to_trunk("News")

    said = commands.refused(1, "rebase", RefusedError)

    assert "Suggestion" in said
    assert "--force" not in said


@pytest.mark.long
def test_a_stack_for_a_release_branch_stays_on_it(commands, alice, bob, github):
    alice.git("push", "origin", "HEAD:refs/heads/release")
    alice.stack("A")
    alice.run("submit", "--base", "release")
    bob.push_to_trunk("News")
    bob.push_to_trunk("Fix", branch="release")

    assert "`release`" in commands.run(1, "rebase").text

    assert github.git("rev-parse", "gh/alice/1/orig^") == bob.head()


def test_a_conflict_names_its_files_and_leaves_nothing_behind(commands, alice, bob):
    alice.submitted_stack("A", "B")
    bob.push_to_trunk("Clash", {"b.txt": "other\n"})

    assert "#2 conflicts with main in b.txt" in commands.refused(1, "rebase", ConflictError)

    assert commands.git("for-each-ref", "--format=%(refname)") == "refs/remotes/origin/main"
    assert commands.git("symbolic-ref", "HEAD").startswith("refs/heads/")


def test_a_commit_without_an_open_pull_request_gets_none(commands, alice, bob, github):
    alice.submitted_stack("A", "B")
    github.edit(1, state="closed")
    bob.push_to_trunk("News")

    assert "has no open PR" in commands.refused(2, "rebase", RefusedError)


def test_a_reader_cannot_move_the_branches_of_others(commands, alice, bob, github):
    alice.submitted_stack("A")
    bob.push_to_trunk("News")
    alice.git("push", "origin", "HEAD:refs/heads/work")
    for head in ("gh/alice/1/head", "work"):
        github.rest("POST", "pulls", "alice", title="Mine", head=head, base="main")

    assert "did not open" in commands.refused(1, "rebase", RefusedError, "mallory")
    assert "of its own" in commands.refused(2, "rebase", RefusedError)
    assert "cannot push to work" in commands.refused(3, "rebase", RefusedError, "mallory")


@pytest.mark.long
def test_an_ordinary_pull_request_gets_its_base_merged_in(commands, alice, bob, github):
    alice.stack("A")
    ordinary_pull(alice, "work", "A")
    bob.push_to_trunk("News")

    assert commands.run(1, "rebase", "alice").new_heads == (1,)

    assert github.git("rev-parse", "work^1", "work^2").split() == [alice.head(), bob.head()]
    assert github.writes_by(commands.rerun) == []
    bob.push_to_trunk("Clash", {"a.txt": "other\n"})
    assert "in a.txt" in commands.refused(1, "rebase", ConflictError)


@pytest.mark.long
def test_a_contributor_may_have_their_own_fork_updated(commands, bob, clone_as, github):
    mallory = clone_as("mallory")
    mallory.git("switch", "--create", "topic")
    mallory.stack("A")
    mallory.run("submit", "--single", "--yes")
    bob.push_to_trunk("News")

    commands.run(1, "rebase", "mallory")

    assert github.git("rev-parse", f"{github.pull(1)['head']['sha']}^2") == bob.head()
