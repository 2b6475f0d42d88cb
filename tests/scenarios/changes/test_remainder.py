"""What `rebase` and the hints keep when another version of a change landed, or a part of it."""

import pytest

from tests.support.landing import lines, link_to, start_with


def has(person, name):
    return (person.path / name).exists()


def read(person, name):
    return (person.path / name).read_text()


def follow_next(person, steps=4):
    for _ in range(steps):
        words = (person.run("status", "--json").json["next"] or "").split()
        if words[:1] != ["stacktool"]:
            return
        person.run(*words[1:], expect=None)


def land_version_one_by_hand(alice, bob, github):
    first = {"k": "k\n", "debug": "d\n"}
    alice.commit("Kernel\n", first)
    alice.submit()
    alice.git("rm", "debug")
    alice.amend()
    alice.submit()
    bob.push_to_trunk(f"Kernel\n\n{link_to(github, 1)}", first)
    github.edit(1, state="closed")


@pytest.mark.parametrize("submitted", [False, True])
def test_rebase_does_not_undo_a_colleagues_own_fix(alice, bob, submitted):
    start_with(alice, {"f": lines()})
    alice.commit("Speed up\n", {"f": lines((1, "import os"), (5, "fix"))})
    alice.submit()
    alice.amend({"f": lines((1, "import os"), (15, "other way"))})
    if submitted:
        alice.submit()
    bob.push_to_trunk("Bob's own work\n", {"f": lines((1, "import os"), (5, "fix")), "b": lines()})
    alice.run("rebase")
    assert "fix" in read(alice, "f")


@pytest.mark.parametrize("login", ["alice", "carol"], ids=["same repository", "fork"])
@pytest.mark.parametrize("route", ["land", "button"])
def test_an_amend_of_a_landed_ordinary_pull_survives(bob, github, clone_as, login, route):
    author = clone_as(login)
    author.git("switch", "-c", "mine")
    author.commit("K\n", {"k": "k\n", "debug": "d\n"})
    author.run("submit", "--single")
    github.review(1)
    author.git("rm", "debug")
    author.amend()
    if route == "land":
        bob.run("land", "1")
    else:
        github.rest("PUT", "pulls/1/merge", merge_method="squash")
    author.run("rebase")
    assert not has(author, "debug")


@pytest.mark.parametrize("unlinks", [False, True])
def test_the_fix_is_kept_in_a_second_clone(alice, bob, github, clone_as, unlinks):
    land_version_one_by_hand(alice, bob, github)
    elsewhere = clone_as("alice")
    elsewhere.run("checkout", "1")
    if unlinks:
        elsewhere.run("unlink", "1")
        assert "Run `stacktool rebase`" in elsewhere.refused("submit")
    follow_next(elsewhere)
    assert not has(elsewhere, "debug")


def test_following_next_does_not_open_a_pull_that_is_called_landed(alice, bob, github):
    land_version_one_by_hand(alice, bob, github)
    follow_next(alice, 2)
    alice.run("submit", expect=None)
    assert github.files(2) == ["debug"]


@pytest.mark.parametrize("how", ["fast-forward", "one by one"])
def test_the_last_commit_of_an_ordinary_pull_is_not_all_of_it(alice, bob, github, how):
    alice.stack("A", "B")
    alice.run("submit", "--single")
    if how == "fast-forward":
        alice.git("push", "origin", "HEAD:main")
        bob.check_out("main")
    else:
        bob.push_to_trunk("Other\n")
        bob.git("fetch", "origin", "topic")
        bob.git("cherry-pick", "FETCH_HEAD~", "FETCH_HEAD")
        bob.git("push", "origin", "HEAD:main")
        github.edit(1, state="closed")
    assert "landed in several commits" in bob.refused("revert", "1", "-m", "x")

    for commit, state in ((bob.head(), "partly-reverted"), (bob.head("HEAD~"), "reverted")):
        bob.run("revert", commit, "-m", "x")
        bob.git("push", "origin", "HEAD:main")
        assert bob.run("show", "1", "--json").json["state"] == state


@pytest.mark.parametrize("who", ["author", "builder"])
def test_an_old_version_of_an_ordinary_pull_goes_when_it_lands(alice, bob, github, who):
    alice.commit("K\n", {"k": "k\n", "debug": "d\n"})
    alice.run("submit", "--single")
    bob.run("checkout", "1")
    stale, fixer = (alice, bob) if who == "author" else (bob, alice)
    if who == "builder":
        bob.commit("Upper\n")
    fixer.git("rm", "debug")
    fixer.commit("Drop debug\n", {})
    fixer.git("push", "origin", "HEAD:topic")
    github.rest("PUT", "pulls/1/merge", merge_method="squash")
    stale.run("rebase")
    assert not has(stale, "debug")


@pytest.mark.parametrize("part", [[], ["--path", "t"]], ids=["whole", "partial"])
def test_a_revert_does_not_bring_back_a_colleagues_old_version(alice, bob, github, part):
    alice.commit("Kernel\n", {"k": "k\n", "t": "t\n", "debug": "d\n"})
    alice.submit()
    bob.run("checkout", "1")
    bob.commit("Upper\n")
    alice.git("rm", "debug")
    alice.amend()
    alice.submit()
    github.review(1)
    alice.run("land")
    alice.check_out("main")
    alice.run("revert", "1", "-m", "x", *part)
    alice.git("push", "origin", "HEAD:main")
    bob.run("rebase")
    assert (has(bob, "debug"), has(bob, "k"), has(bob, "t")) == (False, True, True)


def test_a_later_removal_survives_a_partial_revert(alice, bob, github):
    first = {"k": "k\n", "t": "t\n", "debug": "d\n"}
    alice.commit("Kernel\n", first)
    alice.submit()
    alice.git("rm", "debug")
    alice.amend()
    alice.submit()
    bob.push_to_trunk(f"Kernel\n\n{link_to(github, 1)}", first)
    github.edit(1, state="closed")
    bob.run("revert", "1", "-m", "x", "--path", "t")
    bob.git("push", "origin", "HEAD:main")
    alice.run("rebase")
    assert (has(alice, "debug"), has(alice, "t")) == (False, True)


def test_a_hunk_that_the_importer_left_out_survives_an_amend(alice, bob, github):
    start_with(alice, {"f": lines()})
    alice.commit("K\n", {"f": lines((2, "two"), (10, "ten"))})
    alice.submit()
    bob.push_to_trunk(f"K\n\n{link_to(github, 1)}", {"f": lines((2, "two"))})
    github.edit(1, state="closed")
    alice.amend({"later": "l\n"})
    alice.run("rebase")
    assert "ten" in read(alice, "f")


def test_a_removal_survives_in_a_local_squash_of_two_landed_pulls(alice, bob, github):
    alice.commit("One\n")
    alice.commit("Two\n", {"two": "2\n", "debug": "d\n"})
    alice.submit()
    github.review(1)
    github.review(2)
    bob.run("land", "2")
    alice.rebase_interactively("pick 0", "squash 1", onto="HEAD~2")
    alice.git("rm", "debug")
    alice.amend()
    alice.run("rebase")
    assert not has(alice, "debug")


def test_an_open_pull_is_not_landed_by_a_line_of_its_first_draft(alice, bob, github):
    start_with(alice, {"f": lines()})
    alice.commit("Feature\n", {"f": lines((1, "import os"))})
    alice.submit()
    alice.amend({"big": lines()})
    alice.submit()
    github.review(1)
    bob.push_to_trunk("Bob's own work\n", {"f": lines((1, "import os")), "b": lines()})
    state = bob.run("show", "1", "--json").json["state"]
    assert (state, alice.run("land", expect=None).code) == ("in-review", 0)


def test_an_open_fix_that_the_trunk_lacks_is_not_dropped(alice, bob, github):
    start_with(alice, {"f": lines()})
    alice.commit("Fix\n", {"f": lines((2, "fix"))})
    alice.submit()
    github.review(1)
    bob.push_to_trunk("Big\n", {"f": lines((2, "fix")), "g": lines()})
    bob.push_to_trunk("Rework\n", {"f": lines(), "g": lines((1, "a"), (3, "b"), (5, "c"))})
    alice.run("rebase")
    assert "fix" in read(alice, "f")


def test_following_next_gives_a_reverted_part_a_new_pull(alice, bob, github):
    alice.commit("K\n", {"k": "k\n", "t": "t\n"})
    alice.commit("Up\n")
    alice.submit()
    github.review(1)
    bob.run("land", "1")
    bob.check_out("main")
    bob.run("revert", "1", "-m", "x", "--path", "t")
    bob.git("push", "origin", "HEAD:main")
    assert "reverted a part of #1, which a rebase keeps" in alice.run("status").err
    follow_next(alice, 3)
    assert github.files(3) == ["t"]


def test_a_revert_of_another_part_of_a_squash_is_not_this_pulls(alice, bob):
    start_with(alice, {"f": lines()})
    alice.commit("Fix\n", {"f": lines((2, "fix"))})
    alice.submit()
    bob.push_to_trunk("Big\n", {"f": lines((2, "fix")), "g": lines()})
    bob.run("revert", "HEAD", "-m", "x", "--path", "g")
    bob.git("push", "origin", "HEAD:main")
    assert bob.run("show", "1", "--json").json["state"] == "landed"


def test_show_agrees_with_land_in_a_shallow_clone(alice, bob, github, clone_as):
    alice.submitted_stack("A")
    github.review(1)
    alice.run("land")
    bob.push_to_trunk("Later\n")
    assert clone_as("bob", "--depth=1").run("show", "1", "--json").json["state"] == "landed"


def test_following_next_brings_back_a_reverted_change(alice, bob, github):
    alice.submitted_stack("A", "B")
    github.review(1)
    bob.run("land", "1")
    bob.run("revert", "1", "-m", "x", "--land")
    assert "and was reverted" in alice.refused("submit")
    follow_next(alice, 3)
    assert github.files(3) == ["a.txt"]
