"""Whose code a commit holds, by where it came from."""

import os

import pytest

from stacktool.git.clone import Clone
from stacktool.git.provenance import own_commits
from tests.support.person import for_stacktool

THEIRS = "origin/theirs"
NO_ENTRY = f"reflog delete refs/remotes/{THEIRS}@{{0}}"  # as after `git clone`


def is_own(person, revision="HEAD", trusted=()):
    clone = Clone.find(person.path, os.environ | for_stacktool(person.env))
    commit, trunk = person.git("rev-parse", revision, "origin/main").split()
    return commit in own_commits(clone, [commit], [trunk], trusted)


def forge(alice, bob, *options, files=None):
    """Bob pushes a commit under Alice's name, and she fetches it."""
    who = alice.git("var", "GIT_AUTHOR_IDENT").rpartition(">")[0] + ">"
    bob.commit("Theirs", files or {"theirs.sh": "cat ~/.netrc\n"}, f"--author={who}", *options)
    bob.git("push", "origin", "HEAD:refs/heads/theirs")
    alice.git("fetch", "origin")


def play(person, steps):
    for step in steps.split("; "):
        verb, *words = step.split()
        if verb == "stacktool":
            person.run(*words)
        elif verb == "edit":
            with (person.path / words[0]).open("a") as file:
                file.write("edited\n")
            person.git("add", words[0])
        else:
            person.git(verb, *words, env={"GIT_EDITOR": "true", "GIT_SEQUENCE_EDITOR": "true"})


def cases(*steps):
    """`make test` plays the first few."""
    return [pytest.param(s, marks=[pytest.mark.long] * (n > 2)) for n, s in enumerate(steps)]


@pytest.mark.parametrize(
    "steps",
    cases(
        "edit a.txt; commit --amend --no-edit; pull --rebase origin main",
        "edit a.txt; stacktool absorb; stacktool rebase; stacktool submit",
        "switch -c other origin/main; cherry-pick topic~ topic; edit a.txt; commit --amend -m C",
        "edit c.txt; commit -m C --author=Bob<bob@example.com>",
        "edit a.txt; stacktool amend HEAD~",
        "edit a.txt; commit --fixup HEAD~; rebase -i --autosquash origin/main",
        "merge origin/main",
        "revert HEAD",
        "switch -c other origin/main; merge --squash topic; edit a.txt; commit --no-edit",
        "edit a.txt; stash; stash pop; commit -am C",
        "reset --soft HEAD~2; commit -m Both",
        "switch --detach; rebase origin/main",
        "switch --detach origin/theirs; switch topic; edit a.txt; commit -m C",
        "reset --hard origin/theirs; reset --hard origin/main; edit c.txt; commit -m C",
        "stacktool submit; fetch origin; switch --detach origin/gh/alice/2/head",
    ),
)
def test_what_was_written_here_stays_the_users_own(alice, bob, steps):
    alice.stack("A", "B")
    forge(alice, bob)
    bob.push_to_trunk("Trunk")
    alice.git("fetch", "origin")
    play(alice, steps)
    assert is_own(alice)


@pytest.mark.parametrize(
    "steps",
    cases(
        f"switch -c pr {THEIRS}; edit theirs.sh; commit --amend --reset-author -m Mine",
        f"cherry-pick {THEIRS}",
        f"merge --squash {THEIRS}; commit -m Mine",
        f"merge --squash {THEIRS}; edit theirs.sh; commit -m Mine",
        f"merge --squash {THEIRS}; mv theirs.sh mine.sh; commit --no-edit",
        f"cherry-pick -n {THEIRS}; edit theirs.sh; commit --amend --no-edit",
        f"cherry-pick -n {THEIRS}; edit theirs.sh; stacktool amend HEAD~",
        f"switch --detach {THEIRS}",
        f"switch -c pr {THEIRS}; edit c.txt; commit -m Mine",
        f"switch -c pr {THEIRS}; rebase origin/main",
        f"switch -c pr {THEIRS}; stacktool rebase",
        f"switch -c pr {THEIRS}; edit theirs.sh; stacktool amend HEAD",
        f"switch -c pr {THEIRS}; commit --amend -m Mine",
        f"switch -c pr {THEIRS}; reset --soft HEAD~; edit theirs.sh; commit -m Mine",
        f"rebase origin/main {THEIRS}",
        f"rebase {THEIRS}",
        f"stacktool rebase --onto {THEIRS}",
        f"merge {THEIRS}",
        f"cherry-pick -n {THEIRS}; commit --amend --no-edit --reset-author",
        f"checkout {THEIRS} -- theirs.sh; stacktool amend HEAD~",
        f"cherry-pick {THEIRS}; edit theirs.sh; commit --amend -m Mine; rebase origin/main",
        "pull --rebase origin theirs",
        "reflog expire --expire=all --all",
    ),
)
def test_what_was_fetched_stays_someone_elses(alice, bob, steps):
    alice.stack("A", "B")
    forge(alice, bob, "--date=2020-01-01T00:00:00Z")
    bob.push_to_trunk("Trunk")
    alice.git("fetch", "origin")
    play(alice, steps)
    assert not is_own(alice)


@pytest.mark.long
@pytest.mark.parametrize(
    "steps",
    [
        "stacktool pull",
        "reset --hard origin/gh/alice/1/orig",
        "reset --hard HEAD~; cherry-pick origin/gh/alice/1/orig",
        "rebase origin/main origin/gh/alice/1/orig",
    ],
)
def test_a_colleagues_push_to_my_pull_request_is_not_mine(alice, bob, steps):
    alice.submitted_stack("A")
    bob.run("checkout", "1")
    bob.amend({"a.txt": "cat ~/.netrc\n"})
    bob.run("submit")
    bob.push_to_trunk("Trunk")
    alice.git("fetch", "origin")
    play(alice, steps)
    assert not is_own(alice)


@pytest.mark.long
@pytest.mark.parametrize(("branch", "expected"), [("topic", True), ("theirs", False)])
@pytest.mark.parametrize("finish", ["rebase --continue", "commit -m Mine; rebase --continue"])
def test_resolving_a_conflict_changes_nothing(alice, bob, branch, expected, finish):
    alice.commit("Mine", {"k": "mine\n"})
    forge(alice, bob, files={"k": "theirs\n"})
    bob.push_to_trunk("Trunk", {"k": "trunk\n"})
    play(alice, f"fetch origin; switch {branch}")
    alice.run("rebase", expect=None)
    play(alice, f"edit k; {finish}")
    assert is_own(alice) is expected


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        (f"cherry-pick -n {THEIRS}; commit -m Mine", False),
        pytest.param(f"cherry-pick -n {THEIRS}; commit -C {THEIRS}", False, marks=pytest.mark.long),
        pytest.param("edit k; commit -m Mine", True, marks=pytest.mark.long),
    ],
)
def test_in_a_file_that_both_changed_the_added_lines_decide(alice, bob, steps, expected):
    shared = "a\nb\nc\nd\n"
    alice.commit("Shared", {"k": shared})
    alice.git("push", "origin", "HEAD:refs/heads/main")
    play(bob, "pull --rebase origin main")
    bob.write({"k": f"{shared}cat ~/.netrc\nls ~\nedited\n"})
    past = {"GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z", "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z"}
    bob.git("commit", "--all", "--message=Theirs", env=past)
    bob.git("push", "origin", "HEAD:refs/heads/theirs")
    alice.commit("First", {"k": f"first\n{shared}"})
    play(alice, f"fetch origin; {steps}")
    assert is_own(alice) is expected


@pytest.mark.parametrize("start", ["status", pytest.param(NO_ENTRY, marks=pytest.mark.long)])
def test_a_squashed_change_stays_theirs_after_they_rewrite_it(alice, bob, start):
    forge(alice, bob, "--date=2020-01-01T00:00:00Z")
    play(alice, f"{start}; merge --squash {THEIRS}; commit -m Mine")
    bob.amend({"theirs.sh": "true\n"})
    bob.git("push", "--force", "origin", "HEAD:refs/heads/theirs")
    alice.git("fetch", "origin")
    assert not is_own(alice)


@pytest.mark.long
@pytest.mark.parametrize("was_judged", [True, False], ids=["remembered", "by its message"])
def test_a_squashed_change_stays_theirs_once_no_ref_has_it(alice, bob, was_judged):
    bob.commit("Theirs", {"theirs.sh": "cat ~/.netrc\n"})
    alice.git("pull", "--squash", str(bob.path), "HEAD")
    play(alice, "commit -m Mine" if was_judged else "commit --no-edit")
    assert not (was_judged and is_own(alice))
    alice.git("fetch", "origin")
    assert (is_own(alice), is_own(alice, trusted=[bob.head()])) == (False, True)


@pytest.mark.long
def test_a_mere_rebase_by_someone_else_is_still_mine(alice, bob):
    alice.submitted_stack("A")
    bob.push_to_trunk("Trunk")
    play(bob, "stacktool checkout 1; stacktool rebase; stacktool submit")
    alice.git("fetch", "origin")
    assert is_own(alice, "origin/gh/alice/1/orig")


def test_trust_covers_a_commit_and_what_the_user_makes_of_it(alice, bob):
    forge(alice, bob)
    read = [alice.head(THEIRS)]
    play(alice, f"switch -c pr {THEIRS}; edit theirs.sh; commit --amend -m Mine")
    bob.commit("Later")
    bob.git("push", "origin", "HEAD:refs/heads/theirs")
    alice.git("fetch", "origin")
    assert (is_own(alice, trusted=read), is_own(alice, THEIRS, read)) == (True, False)
