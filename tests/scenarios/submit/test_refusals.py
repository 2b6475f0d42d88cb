"""What stops a submit. Each refusal changes nothing."""

import re
import subprocess

import pytest

from tests.support.faults import PUSH, meanwhile
from tests.support.promises import assert_branches_only_moved_forward, assert_nothing_is_stray


def push_onto(person, branch, title, files):
    person.check_out(branch)
    person.commit(title, files)
    person.git("push", "origin", f"HEAD:refs/heads/{branch}")
    return person.head()[:10]


@pytest.mark.parametrize("branch", ["gh/alice/1/head", "gh/alice/1/base"])
@pytest.mark.parametrize("has_fetched", [False, True])
def test_a_commit_pushed_by_someone_else_is_named(alice, bob, branch, has_fetched):
    alice.submitted_stack("A", "B")
    pushed = push_onto(bob, branch, "Fix a typo", {"typo.txt": "x\n"})
    if has_fetched:
        alice.git("fetch")
        alice.amend({"b.txt": "new\n"})

    said = alice.refused("submit")

    assert f"#1 has 1 commit on {branch}" in said
    assert f'{pushed} "Fix a typo" by Bob' in said


@pytest.mark.long
@pytest.mark.not_with_git("oldest", reason="The hint is `pull`, which merges.")
def test_following_the_hint_folds_a_pushed_commit_in(alice, bob, github):
    alice.submitted_stack("A", "B")
    push_onto(bob, "gh/alice/1/head", "Fix a typo", {"typo.txt": "x\n"})
    push_onto(bob, "gh/alice/1/head", "And another", {"typo.txt": "y\n"})
    alice.amend({"a.txt": "new\n"}, at="HEAD~")

    alice.run(*re.search(r"`stacktool ([^`]+)`", alice.refused("submit"))[1].split())
    alice.submit()

    assert github.files(1) == ["a.txt", "typo.txt"]
    assert github.git("rev-parse", "gh/alice/1/head^") == bob.head()


def test_force_overrides_a_pushed_commit_but_keeps_it_in_history(alice, bob, github):
    alice.submitted_stack("A")
    push_onto(bob, "gh/alice/1/head", "Unwanted", {"typo.txt": "x\n"})

    alice.submit("--force")

    assert github.files(1) == ["a.txt"]
    assert_branches_only_moved_forward(github)


def test_a_push_that_arrives_during_the_submit_is_not_overwritten(alice, bob, github, sandbox):
    alice.submitted_stack("A")
    alice.amend({"a.txt": "new\n"})

    with meanwhile(
        sandbox, PUSH, "before", lambda: push_onto(bob, "gh/alice/1/head", "Race", {"r": "r"})
    ):
        assert '"Race" by Bob' in alice.run("submit", expect=3).err
    assert github.branches()["gh/alice/1/head"] == bob.head()


@pytest.mark.parametrize(
    "edit", [{"files": {"a.txt": "by bob\n"}}, {"replace": ("About A", "Reworded by bob")}]
)
@pytest.mark.parametrize("has_edited", [False, True])
@pytest.mark.long
def test_a_newer_submit_from_another_clone_is_named(alice, bob, edit, has_edited):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/orig")
    bob.amend(**edit)
    bob.submit()
    if has_edited:
        alice.amend({"more.txt": "x\n"})

    said = alice.refused("submit")

    assert "#1 has a newer submit" in said
    assert bob.head()[:10] in said
    assert alice.submit("--force").column("action") == ["updated"]
    assert "newer submit" in bob.refused("submit")


@pytest.mark.long
def test_a_colleagues_split_is_a_newer_submit_though_the_tree_is_the_same(alice, bob):
    alice.commit("Both\n", {"a.txt": "a\n", "b.txt": "b\n"})
    alice.submit()
    bob.check_out("gh/alice/1/orig")
    message = bob.message()
    bob.git("reset", "HEAD~")
    bob.commit("A\n")
    bob.commit(message, {"b.txt": "b\n"})
    bob.submit()

    assert "#1 has a newer submit" in alice.refused("submit")


def test_an_old_copy_on_another_branch_cannot_undo_a_submit(alice):
    alice.submitted_stack("A")
    alice.git("branch", "old")
    alice.amend({"a.txt": "new\n"})
    alice.submit()
    alice.git("switch", "old")

    assert "newer submit" in alice.refused("submit")


def test_a_missing_orig_branch_is_restored(alice, github):
    result = alice.submitted_stack("A")
    alice.git("push", "origin", ":gh/alice/1/orig")

    alice.submit()

    assert_nothing_is_stray(github, result.changes)


def test_a_merge_commit_is_refused(alice, bob):
    alice.stack("A")
    bob.push_to_trunk("Newer")
    alice.git("pull", "--no-rebase", "--no-edit", "origin", "main")

    assert "is a merge commit" in alice.refused("submit")


def test_a_poisoned_commit_is_refused(alice):
    alice.submitted_stack("A")
    alice.check_out("gh/alice/1/head")

    assert "[ghstack-poisoned]" in alice.refused("submit")


def test_an_unrelated_history_is_refused(alice):
    alice.git("switch", "--orphan", "lonely")
    alice.stack("A")

    assert "shares no history with main" in alice.refused("submit")


def test_a_user_without_push_rights_is_refused(clone_as):
    mallory = clone_as("mallory")
    mallory.stack("A", "B")

    assert "mallory cannot push to acme/kernels" in mallory.refused("submit")


def test_a_fork_is_refused_unless_it_was_chosen(alice, sandbox):
    sandbox.set_fork()
    alice.stack("A")

    assert "is a fork of" in alice.refused("submit")

    alice.git("config", "stacktool.remote", "origin")
    assert alice.submit().column("action") == ["created"]


def test_an_archived_repository_is_refused(alice, sandbox):
    sandbox.set_archived()
    alice.stack("A")

    assert "archived" in alice.refused("submit")


def test_a_retargeted_pull_request_is_refused(alice, github):
    alice.submitted_stack("A")
    github.edit(1, base="main")

    assert "Set its base back to gh/alice/1/base" in alice.refused("submit")
    assert "its base is main" in alice.run("status", "--json").changes[0]["blockers"][0]


def test_a_link_to_a_missing_pull_request_says_how_to_detach_it(alice):
    alice.submitted_stack("A")
    alice.amend(replace=("/pull/1", "/pull/99"))

    assert "#99, which does not exist" in alice.refused("submit", expect=2)
    alice.run("unlink")
    assert alice.submit().column("pr") == [2]


def grow_stack(person, count):
    commits = "".join(
        f"commit refs/heads/topic\ncommitter A <a@example.com> 1 +0000\ndata <<E\nC{n}\nE\n"
        + ("from refs/remotes/origin/main\n" if n == 0 else "")
        + f"M 644 inline f{n}\ndata <<E\n{n}\nE\n"
        for n in range(count)
    )
    person.git("fast-import", "--quiet", stdin=commits.encode())


def test_more_than_500_commits_are_refused(alice):
    grow_stack(alice, 501)

    assert "more than 500 commits" in alice.refused("submit", "--yes")


@pytest.mark.long
def test_more_than_50_new_pull_requests_need_a_yes(alice):
    grow_stack(alice, 51)

    assert "--yes" in alice.refused("submit")
    assert alice.submit("--yes").column("pr") == list(range(1, 52))


def test_on_a_terminal_it_asks_instead(alice, github, terminal):
    grow_stack(alice, 51)

    code, screen = terminal(alice, "submit", keys=b"n\n")

    assert (code, github.pulls()) == (3, [])
    assert "This would open 51 pull requests for main. Go ahead? [y/N]" in screen


def test_a_message_over_one_mebibyte_is_refused(alice):
    alice.commit("A\n\n" + "x" * (1 << 20))

    assert "1 MiB" in alice.refused("submit")


@pytest.mark.long
def test_a_second_command_waits_and_then_says_who_holds_the_lock(alice, sandbox):
    alice.stack("A")
    second = []

    with (
        meanwhile(sandbox, PUSH, "before", lambda: second.append(alice.run("unlink", expect=3))),
        alice.spawn("submit", stdout=subprocess.DEVNULL) as first,
    ):
        first.communicate()

    assert first.returncode == 0
    assert f"locked by `stacktool submit` (process {first.pid})" in second[0].err
    assert second[0].err.startswith("Waiting for")


TWINS = "".join(
    f"def {name}():\n    a\n    b\n    c\n    {{}}\n    d\n    e\n    f\n" for name in "xy"
)


def test_a_pushed_fix_is_not_mistaken_for_its_twin_in_another_function(alice, bob):
    alice.commit("A\n", {"a.py": TWINS.format("fix", "bug")})
    alice.submit()
    push_onto(bob, "gh/alice/1/head", "Here too", {"a.py": TWINS.format("fix", "fix")})

    assert '"Here too" by Bob' in alice.refused("submit")


def test_a_pushed_change_of_mode_is_named(alice, bob):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/head")
    (bob.path / "a.txt").chmod(0o755)
    bob.git("commit", "--all", "--message", "Executable")
    bob.git("push", "origin", "HEAD:gh/alice/1/head")

    assert '"Executable" by Bob' in alice.refused("submit")


@pytest.mark.long
def test_a_push_counts_as_folded_in_beside_the_authors_own_edit(alice, bob):
    alice.commit("A\n", {"a.txt": "1\n2\n3\n4\n"})
    alice.submit()
    push_onto(bob, "gh/alice/1/head", "Four", {"a.txt": "1\n2\n3\nfour\n"})
    alice.amend({"a.txt": "one\n2\n3\nfour\n"})

    assert alice.submit().column("action") == ["updated"]


def test_a_push_is_seen_through_the_edge_of_a_shallow_clone(alice, bob):
    alice.submitted_stack("A")
    push_onto(bob, "gh/alice/1/head", "Fix a typo", {"typo.txt": "x\n"})
    alice.git("fetch", "--depth=1", "origin", "gh/alice/1/head")

    assert "#1 has 1 commit" in alice.refused("submit")


def test_a_merge_pushed_to_the_head_is_not_to_be_cherry_picked(alice, bob):
    alice.submitted_stack("A")
    bob.push_to_trunk("Newer")
    bob.check_out("gh/alice/1/head")
    bob.git("merge", "--no-edit", "origin/main")
    bob.git("push", "origin", "HEAD:gh/alice/1/head")

    said = alice.refused("submit")

    assert "Rebase in place of the merge" in said
    assert "cherry-pick" not in said


def test_an_amend_pushed_to_orig_by_hand_is_named(alice, bob):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/orig")
    bob.amend({"a.txt": "by bob\n"})
    bob.git("push", "--force", "origin", "HEAD:gh/alice/1/orig")

    assert bob.head()[:10] in alice.refused("submit")


def test_a_stale_clone_cannot_undo_a_correction_of_the_author(alice, bob):
    alice.submitted_stack("A")
    bob.check_out("gh/alice/1/orig")
    bob.git("commit", "--amend", "--no-edit", "--author=Dana <dana@example.com>")

    assert bob.submit().column("action") == ["updated"]
    assert "newer submit" in alice.refused("submit")


def test_a_backport_does_not_take_over_the_pull_request(alice):
    alice.submitted_stack("A")
    alice.git("push", "origin", "origin/main:refs/heads/release")
    alice.git("switch", "--create", "backport", "origin/main")
    alice.git("cherry-pick", "-x", "topic")

    assert "is a cherry-pick of #1, a PR for main" in alice.refused("submit", "-B", "release")
    assert "#1 is now for release instead of main" in alice.submit("-B", "release", "--force").err
