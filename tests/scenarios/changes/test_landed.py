"""Every command gives the same answer to "has it landed?", and knows which version did."""

import pytest

from tests.support.landing import approved_stack, land, lines, link_to, start_with


def close_and_delete_branches(person, *numbers):
    for number in numbers:
        person.github.edit(number, state="closed")
    person.git("push", "origin", *(f":{name}" for name in person.github.branches()))


def shown(person, number):
    found = person.run("show", number, "--json").json
    return found["state"], found["commit"]


def listed(person):
    return {
        each["pr"]: each["state"] for each in person.run("revisions", "--json").json["revisions"]
    }


def left_after_rebase(person):
    person.run("rebase")
    return person.git("diff", "--name-status", "origin/main").split()


@pytest.mark.parametrize("how", ["linked", "titled", "unnamed"])
def test_what_a_later_version_changed_stays_when_an_earlier_one_lands(
    alice, bob, clone_as, github, how
):
    first = {"k.cu": lines(), "debug.txt": "print\n"}
    alice.commit("Kernel\n", first)
    alice.submit()
    alice.git("rm", "debug.txt")
    alice.amend()
    alice.submit()
    elsewhere = clone_as("alice")  # It has no reflog to go by.
    elsewhere.run("checkout", "1")
    messages = {"linked": f"Kernel\n\n{link_to(github, 1)}", "titled": "Kernel (#1)\n"}
    bob.push_to_trunk(messages.get(how, "Other words\n"), first)
    close_and_delete_branches(bob, 1)

    assert "but has changed since" in alice.run("status").out
    assert f"landed on main as {bob.head()[:10]}" in alice.refused("submit")
    for person in (alice, elsewhere):
        assert "What you changed since is kept" in person.run("rebase").err
        assert person.git("diff", "--name-status", "origin/main").split() == ["D", "debug.txt"]


def test_a_pull_applied_by_hand_on_an_earlier_version_of_the_one_below(alice, bob, github):
    start_with(alice, {"f": lines()})
    alice.commit("First\n", {"f": lines((2, "draft"))})
    alice.commit("Second\n", {"f": lines((2, "final"))})
    alice.submit()
    alice.amend({"later.txt": "later\n"}, at="HEAD~")
    alice.submit()
    bob.push_to_trunk(f"First\n\n{link_to(github, 1)}", {"f": lines((2, "draft"))})
    bob.push_to_trunk("Other words\n", {"f": lines((2, "final"))})
    github.edit(2, state="closed")

    assert shown(bob, 2) == ("landed", bob.head())
    assert alice.run("status", "--json").column("local")[1] == "landed"
    assert left_after_rebase(alice) == ["A", "later.txt"]


def test_a_pull_on_the_version_that_landed_does_not_wait_for_a_later_one(alice, bob, github):
    alice.submitted_stack("A")
    bob.run("checkout", "1")
    bob.commit("Upper\n")
    bob.run("submit", "--no-stack", "HEAD")
    github.review(2, login="alice")
    alice.amend({"later.txt": "later\n"})
    alice.submit()
    alice.push_to_trunk(f"A\n\n{link_to(github, 1)}", {"a.txt": "a\n"})
    github.edit(1, state="closed")

    assert bob.run("status", "--json").column("blockers")[1] == []
    assert bob.run("status", "2", "--json").column("blockers")[1] == []
    assert land(bob, "2").column("action")[1] == "landed"


def test_an_unsubmitted_commit_that_landed_as_it_was_before_an_amend(alice, bob):
    first = {"k.cu": lines(), "debug.txt": "print\n"}
    alice.commit("Kernel\n", first)
    alice.git("rm", "debug.txt")
    alice.amend()
    bob.push_to_trunk("Mailed\n", first)
    assert left_after_rebase(alice) == ["D", "debug.txt"]


def test_an_importers_own_additions_are_not_taken_back(alice, bob, github):
    alice.commit("Kernel\n", {"k.cu": lines()})
    alice.submit()
    bob.push_to_trunk(f"Kernel\n\n{link_to(github, 1)}", {"k.cu": lines(), "BUCK": "rule\n"})
    assert left_after_rebase(alice) == []


@pytest.mark.parametrize("own_edit", [False, True])
@pytest.mark.parametrize("route", ["land", "by hand"])
def test_a_colleagues_old_version_goes_when_a_newer_one_lands(alice, bob, github, route, own_edit):
    alice.commit("Kernel\n", {"k.cu": lines(), "debug.txt": "print\n"})
    alice.submit()
    bob.run("checkout", "1")
    if own_edit:
        bob.amend({"bobs.txt": "mine\n"})
    bob.commit("Upper\n")
    alice.git("rm", "debug.txt")
    alice.amend()
    alice.submit()
    if route == "land":
        github.review(1)
        land(alice)
    else:
        alice.push_to_trunk("Other words\n", {"k.cu": lines()})
    assert left_after_rebase(bob) == [*["A", "bobs.txt"] * own_edit, "A", "upper.txt"]


@pytest.mark.parametrize("state", ["open", "closed", "deleted"])
def test_a_patch_applied_by_hand_has_landed_everywhere(alice, bob, github, state):
    approved_stack(alice, "A")
    bob.push_to_trunk("Other words\n", {"a.txt": "a\n"})
    landing = bob.head()
    bob.push_to_trunk("Later\n")
    if state == "closed":
        github.edit(1, state="closed")
    elif state == "deleted":
        close_and_delete_branches(bob, 1)

    assert alice.run("status", "--json").column("local") == ["landed"]
    assert bob.run("status", "1", "--json").column("commit") == [landing]
    if state == "open":  # Nothing says that it is this PR's doing, so `land` does not close it.
        assert f"it landed as {landing[:10]}" in bob.refused("land", "1", expect=4)
        assert alice.run("status", "--json").json["next"] == "stacktool close 1"
    else:
        assert land(bob, "1", "--dry-run").column("action") == ["unchanged"]
    assert alice.run("rebase", "--dry-run", "--json").column("action") == ["dropped"]
    assert shown(bob, 1) == ("landed", landing)
    assert state == "open" or listed(bob) == {1: "landed"}

    bob.run("revert", "1", "-m", "Broke it")
    assert not (bob.path / "a.txt").exists()
    bob.git("push", "origin", "HEAD:main")
    assert shown(bob, 1)[0] == ("in-review" if state == "open" else "reverted")
    assert left_after_rebase(alice) == ["A", "a.txt"]


@pytest.mark.parametrize("deletes", [False, True])
def test_overlapping_pulls_squashed_into_one_commit_have_landed_everywhere(
    alice, bob, github, deletes
):
    squash_two_overlapping_pulls(alice, bob)
    if deletes:
        close_and_delete_branches(bob, 1, 2)
    for number in (1, 2):
        github.edit(number, state="closed")

    status = alice.run("status", "--json")
    assert (status.column("local"), status.json["next"]) == (["landed"] * 2, "stacktool rebase")
    assert listed(bob) == {1: "landed", 2: "landed"}
    for number in (1, 2):
        assert shown(bob, number) == ("landed", bob.head())
        assert land(bob, number, "--dry-run").column("action")[-1] == "unchanged"
        assert f"#{number} landed in {bob.head()[:10]}" in bob.refused("revert", number, "-m", "x")
    assert left_after_rebase(alice) == []


def squash_two_overlapping_pulls(alice, bob):
    start_with(alice, {"f": lines()})
    alice.commit("First\n", {"f": lines((2, "draft"), (9, "nine"))})
    alice.commit("Second\n", {"f": lines((2, "final"), (9, "nine"))})
    alice.submit()
    bob.push_to_trunk("Both\n", {"f": lines((2, "final"), (9, "nine"))})


def test_a_squashed_pull_that_is_left_open_has_landed(alice, bob, github):
    squash_two_overlapping_pulls(alice, bob)
    github.review(1)
    assert shown(bob, 1) == ("landed", bob.head())
    assert "stacktool close 1" in bob.refused("land", "1", expect=4)


def test_a_pull_squashed_with_a_colleagues_edit_of_it_has_landed(alice, bob, github):
    start_with(alice, {"f": lines()})
    alice.commit("First\n", {"f": lines((2, "draft"), (9, "nine"))})
    alice.commit("Second\n", {"f": lines((2, "draft"), (9, "nine"), (15, "more"))})
    alice.submit()
    bob.run("checkout", "1")
    bob.commit("Polish\n", {"f": lines((2, "final"), (9, "nine"))})
    bob.run("submit", "--no-stack", "HEAD")
    bob.push_to_trunk("Both\n", {"f": lines((2, "final"), (9, "nine"))})

    assert [shown(alice, number)[0] for number in (1, 2, 3)] == ["landed", "in-review", "landed"]
    assert alice.run("status", "--json").column("local") == ["landed", "same"]


def test_an_amendment_is_all_that_stays_of_a_squashed_stack(alice, bob):
    squash_two_overlapping_pulls(alice, bob)
    alice.amend({"later.txt": "later\n"}, at="HEAD~")
    assert left_after_rebase(alice) == ["A", "later.txt"]
    assert alice.git("log", "--format=%s", "origin/main..") == "First"


def test_the_revert_of_a_later_edit_is_no_second_landing(alice, bob, github):
    alice.commit("First\n", {"a.c": "1\n"})
    alice.commit("Second\n", {"a.c": "2\n"})
    alice.submit()
    for number in (1, 2):
        github.review(number)
    first, _ = land(alice).column("commit")
    bob.run("revert", "2", "-m", "Broke it", "--land")

    assert shown(bob, 1) == ("landed", first)
    assert land(bob, "1", "--dry-run").column("commit") == [first]


def test_a_number_in_an_unrelated_title_is_no_landing(alice, bob, github):
    approved_stack(alice, "A")
    bob.push_to_trunk("Make room for it (#1)\n")
    unrelated = bob.head()

    assert shown(bob, 1) == ("in-review", None)
    assert listed(bob) == {1: "in-review"}
    assert bob.run("show", unrelated, "--json").json["pr"] is None
    for flags in ([], ["--land"]):
        assert "not among the changes" in bob.refused("revert", "1", "-m", "x", *flags, expect=2)

    land(alice)
    bob.check_out("main")
    assert shown(bob, 1) == ("landed", bob.head())
    bob.run("revert", "1", "-m", "Broke it", "--land")
    bob.push_to_trunk("Follow up on it (#1)\n")
    assert shown(bob, 1)[0] == "reverted"
    assert sorted(path.name for path in bob.path.glob("*.txt")) == ["follow.txt", "make.txt"]


def test_a_title_picks_what_to_revert_only_once_github_bears_it_out(alice, bob):
    alice.submitted_stack("A")
    bob.push_to_trunk("A (#1)\n", {"a.txt": "a\n"})
    offline = bob.at(bob.path)
    offline.env = bob.env | {"GH_ENTERPRISE_TOKEN": "made-up"}
    assert f"name the commit, {bob.head()[:10]}" in offline.refused("revert", "1", "-m", "x")
    bob.run("revert", "1", "-m", "Broke it")
    assert not (bob.path / "a.txt").exists()


def test_a_rebase_over_a_rename_is_a_mere_rebase_everywhere(alice, bob, github):
    start_with(alice, {"old.cu": lines()})
    alice.commit("Edit\n", {"old.cu": lines((2, "two"))})
    alice.submit()
    github.review(1)
    bob.check_out("main")
    bob.git("mv", "old.cu", "new.cu")
    bob.commit("Rename\n", {})
    bob.git("push", "origin", "HEAD:main")
    alice.run("rebase")

    status = alice.run("status", "--json")
    assert (status.column("local"), status.column("blockers")) == (["rebased"], [[]])
    assert "@@" not in alice.run("diff", "--local").out
    land(alice)
    assert github.git("show", "main:new.cu") == lines((2, "two")).strip()


def test_a_patch_applied_by_hand_to_a_renamed_file_has_landed(alice, bob, github):
    start_with(alice, {"old.cu": lines()})
    alice.commit("Edit\n", {"old.cu": lines((2, "two"))})
    alice.submit()
    bob.check_out("main")
    bob.git("mv", "old.cu", "new.cu")
    bob.commit("Rename\n", {})
    bob.commit("Other words\n", {"new.cu": lines((2, "two"))})
    landing = bob.head()
    bob.commit("Polish\n", {"new.cu": lines((2, "II"))})
    bob.git("push", "origin", "HEAD:main")
    github.edit(1, state="closed")
    assert shown(bob, 1) == ("landed", landing)
    assert left_after_rebase(alice) == []


def test_a_rename_squashed_with_an_edit_of_that_file_has_landed(alice, bob, clone_as, github):
    start_with(alice, {"old.cu": lines()})
    alice.git("mv", "old.cu", "new.cu")
    alice.commit("Rename\n", {"new.cu": lines((2, "two"))})
    alice.commit("Edit\n", {"new.cu": lines((2, "two"), (9, "nine"))})
    alice.submit()
    bob.run("checkout", "1")
    bob.commit("Upper\n")
    bob.run("submit", "--no-stack", "HEAD")
    alice.git("reset", "--soft", "HEAD~2")
    alice.commit("Both\n", {})
    alice.git("push", "origin", "HEAD:main")
    github.edit(1, state="closed")

    assert shown(clone_as("carol"), 1) == ("landed", alice.head())
    assert left_after_rebase(bob) == ["A", "upper.txt"]


def test_a_change_made_again_after_it_and_its_revert_landed_is_kept(alice, bob):
    start_with(alice, {"f": lines()})
    for person in (alice, bob):
        person.check_out("main")
        person.commit("On\n", {"f": lines((2, "on"))})
        person.commit("Off\n", {"f": lines(), "g": "why\n"})
    alice.commit("Again\n", {"f": lines((2, "on"))})
    bob.git("push", "origin", "HEAD:main")
    assert left_after_rebase(alice) == ["M", "f"]


def test_a_file_that_a_larger_change_removed_does_not_come_back(alice, bob):
    alice.stack("A")
    bob.push_to_trunk("Landed\n", {"a.txt": "a\n"})
    bob.git("rm", "a.txt")
    bob.commit("Rework\n", {"better.txt": lines()})
    bob.git("push", "origin", "HEAD:main")
    assert left_after_rebase(alice) == []


def test_overlapping_pulls_that_landed_by_hand_can_both_be_reverted(alice, bob, github):
    start_with(alice, {"f": lines()})
    alice.commit("First\n", {"f": lines((2, "draft"))})
    alice.commit("Second\n", {"f": lines((2, "final"))})
    alice.submit()
    for number, word in enumerate(["draft", "final"], 1):
        bob.push_to_trunk(f"Mailed {word}\n", {"f": lines((2, word))})
        github.edit(number, state="closed")
    bob.git("revert", "--no-edit", "HEAD", "HEAD~")
    bob.git("push", "origin", "HEAD:main")

    assert [shown(bob, number)[0] for number in (1, 2)] == ["reverted"] * 2
    assert left_after_rebase(alice) == ["M", "f"]


@pytest.mark.parametrize("how", ["land", "linked", "unnamed"])
def test_a_revert_that_says_nothing_is_seen_in_its_diff(alice, bob, github, how):
    approved_stack(alice, "A")
    if how == "land":
        land(bob, "1")
        bob.check_out("main")
    else:
        message = f"A\n\n{link_to(github, 1)}" if how == "linked" else "Other words\n"
        bob.push_to_trunk(message, {"a.txt": "a\n"})
        github.edit(1, state="closed")
    bob.git("rm", "a.txt")
    bob.commit("Tidy\n", {})
    bob.git("push", "origin", "HEAD:main")

    assert shown(bob, 1)[0] == listed(bob)[1] == "reverted"
    assert bob.run("show", "HEAD~", "--local", "--json").json["state"] == "reverted"
    assert "but was reverted" in alice.run("status").out
    assert "stacktool reland 1" in bob.run("status", "1").out
    assert left_after_rebase(alice) == ["A", "a.txt"]
    bob.run("reland", "1")
    assert bob.git("diff", "--name-status", "origin/main").split() == ["A", "a.txt"]


def test_a_listing_tells_an_unmarked_revert_from_later_edits(alice):
    def push(number, *edits, **files):
        alice.push_to_trunk(f"Tune (#{number})\n", {"f": lines(*edits), **files})

    start_with(alice, {"f": lines()})
    push(11, (2, "fast"))
    push(12, (2, "fast"), (9, "wide"))
    push(13, (9, "wide"))
    push(14, (9, "wider"))
    push(15, (9, "wider"), (5, "deep"))
    push(16, (9, "wider"), other="".join(f"feature {n}\n" for n in range(9)))

    found = alice.run("revisions", "--local", "--json").json["revisions"]

    assert [each["pr"] for each in found if each["state"] != "landed"] == [11]
    assert alice.run("show", "11", "--local", "--json").json["state"] == "reverted"


@pytest.mark.parametrize("state", ["open", "closed"])
def test_a_link_in_a_copied_message_is_no_landing(alice, bob, github, state):
    approved_stack(alice, "A")
    bob.push_to_trunk(f"Unrelated\n\n{link_to(github, 1)}")
    github.edit(1, state=state)

    assert alice.run("status", "--json").column("local") == ["same"]
    assert shown(bob, 1) == ("in-review" if state == "open" else "abandoned", None)
    assert state == "closed" or listed(bob) == {1: "in-review"}
    assert "not among the changes" in bob.refused("revert", "1", "-m", "x", "--land", expect=2)


def test_status_says_what_is_paused(alice, bob):
    alice.submitted_stack("A")
    bob.push_to_trunk("Theirs\n", {"a.txt": "theirs\n"})
    alice.run("rebase", expect=4)
    for flags in ([], ["--local"]):
        status = alice.run("status", "--json", *flags).json
        assert ("rebase" in status["paused"], status["next"]) == (
            True,
            "stacktool rebase --continue",
        )


def test_what_a_later_version_removed_stays_removed_over_a_reland(alice, bob, github):
    first = {"k.cu": lines(), "debug.txt": "print\n"}
    alice.commit("Kernel\n", first)
    alice.submit()
    alice.git("rm", "debug.txt")
    alice.amend()
    alice.submit()
    bob.push_to_trunk(f"Kernel\n\n{link_to(github, 1)}", first)
    github.edit(1, state="closed")
    bob.run("revert", "1", "-m", "Broke it")
    bob.git("push", "origin", "HEAD:main")
    bob.run("reland", "1")
    bob.submit()
    github.sandbox.add_user("erin")
    github.review(2, login="erin")
    land(bob)

    assert "but has changed since" in bob.refused("land", "1")
    assert "but has changed since" in alice.run("status").out
    assert left_after_rebase(alice) == ["D", "debug.txt"]
