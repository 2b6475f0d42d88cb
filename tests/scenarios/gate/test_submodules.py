"""A submodule's pointer moves back only where the PR says so."""

import pytest

from tests.support.landing import blockers, land

PATH = "third_party/cutlass"
OLD, NEW = "1" * 40, "2" * 40
MOVES_BACK = f"moves the submodule {PATH} back to {OLD[:10]}"


def point(person, pointer, title, *options):
    (person.path / PATH).mkdir(parents=True, exist_ok=True)
    person.git("update-index", "--add", "--cacheinfo", f"160000,{pointer},{PATH}")
    person.commit(title, {}, *options)


def publish(person, *pointers):
    for pointer in pointers:
        point(person, pointer, "Bump")
    person.git("push", "origin", "HEAD:main")


def test_a_bump_that_an_amend_undoes_blocks_until_the_text_names_it(alice, bob, github):
    library = alice.at(alice.path / PATH)
    library.path.mkdir(parents=True)
    library.git("init")
    library.stack("Old")
    publish(alice, library.head())
    bob.check_out("main")
    publish(bob, NEW)
    alice.stack("A")
    alice.run("rebase")
    alice.git("commit", "-a", "--amend", "--no-edit")
    alice.run("submit")
    github.review(1)

    expected = [[f"moves the submodule {PATH} back to {library.head()[:10]}"]]
    assert blockers(bob, 1) == alice.run("status", "--json").column("blockers") == expected

    github.edit_body(1, "About A.", "About A. The new CUTLASS miscompiles it.")
    land(bob, 1)


@pytest.mark.long
def test_a_pointer_may_move_on_but_not_undo_a_bump_below_it(alice, clone_as, github):
    publish(alice, OLD)
    point(alice, NEW, "Update")
    point(alice, OLD, "Tune")
    alice.run("submit")
    github.review(1)
    github.review(2)

    assert blockers(alice, 2) == [[], [MOVES_BACK]]
    shallow = clone_as("carol", "--depth=1")
    assert "shallow clone cannot tell" in blockers(shallow, 1)[0][0]


@pytest.mark.long
def test_a_bump_can_be_reverted_and_relanded(alice, github):
    publish(alice, OLD, NEW)
    bump = alice.head()

    alice.run("revert", bump, "-m", "Slow")
    alice.run("submit")
    github.review(1)
    land(alice)
    alice.run("rebase")
    alice.run("reland", bump)
    alice.run("submit")
    github.review(2)
    land(alice)

    assert github.git("rev-parse", f"main:{PATH}") == NEW
