"""A backport that has not landed is held once its original is reverted."""

import pytest

from tests.support.landing import blockers, land, ordinary_pull, titles_on
from tests.support.reverts import comments, land_pull


@pytest.fixture
def original(alice, github):
    """#1 is on main, and #2 backports it."""
    alice.git("push", "origin", "main:release")
    land_pull(alice, "Fix", {"fix.c": "x\n", "more.c": "y\n"})
    alice.run("backport", 1, "--onto", "release")
    return alice.head()


def test_it_is_held_and_told_until_its_text_names_the_revert(alice, github, original):
    github.review(2)

    alice.run("revert", 1, "-m", "Wrong", "--land")

    revert = github.git("rev-parse", "main")
    (told,) = comments(github, 2)
    assert f"held: its original, #1, was reverted in {revert}" in told
    assert blockers(alice, 2) == [
        [f"its original {original[:10]} was reverted on main in {revert[:10]}"]
    ]
    github.edit(2, body=f"{github.body(2)}\nThe fault behind {revert[:10]} is not on this branch.")
    land(alice, 2)
    assert titles_on(github, "release") == ["[release] Fix (#2)"]


@pytest.mark.long
@pytest.mark.parametrize("by", ["auto-merge", "queue", "bot"])
def test_whoever_was_to_land_it_does_not(alice, github, sandbox, bot, original, by):
    sandbox.add_ruleset("release", approvals=1, dismiss_stale=True, merge_queue=by == "queue")
    sandbox.allow_auto_merge()
    sandbox.hold_merge_queue()
    if by == "bot":
        bot.say(2, "@stackbot land")
    elif by == "queue":
        github.review(2)
        alice.run("land", 2, "--timeout", 0.1, expect=5)
    else:
        land(alice, 2, "--auto")

    alice.git("revert", "--no-edit", original)
    alice.git("push", "origin", "HEAD:main")
    bot.dispatch(branch="main", old_tip=original)

    assert sum("is held" in comment for comment in comments(github, 2)) == 1
    assert github.writes_by(lambda: bot.dispatch(branch="main", old_tip=original)) == []
    github.review(2)
    bot.dispatch(verdicts=(2,))
    sandbox.hold_merge_queue(False)
    sandbox.finish_background_work()
    assert titles_on(github, "release") == []


@pytest.mark.long
def test_a_plain_revert_that_land_lands_tells_it_too(alice, github, original):
    alice.git("revert", "--no-edit", original)
    github.review(ordinary_pull(alice, "undo", 'Revert "Fix"', f"This reverts commit {original}."))

    land(alice, 3)

    assert "is held" in comments(github, 2)[0]


@pytest.mark.long
@pytest.mark.parametrize("is_fixed", [False, True])
def test_a_reland_frees_it_only_if_the_change_is_the_same(alice, github, original, is_fixed):
    github.review(2)
    alice.run("revert", 1, "-m", "Wrong")
    alice.git("push", "origin", "HEAD:main")
    alice.run("reland", 1)
    if is_fixed:
        alice.amend({"fix.c": "better\n"})
    alice.git("push", "origin", "HEAD:main")

    land(alice, 2, expect=3 if is_fixed else 0)


@pytest.mark.long
def test_a_partial_revert_holds_a_cherry_pick_made_with_git(alice, github, original):
    alice.run("revert", 1, "--path", "more.c", "-m", "Wrong")
    alice.git("push", "origin", "HEAD:main")
    alice.check_out("release")
    alice.git("cherry-pick", "-x", original)
    github.review(ordinary_pull(alice, "picked", "Fix", base="release"))

    assert "was reverted on main" in blockers(alice, 3)[0][0]
