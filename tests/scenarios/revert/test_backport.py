"""`backport` carries a landed change to a release branch, and `show` lists it."""

import pytest

from tests.support.reverts import comments, land_pull

RELEASE = "release/2.1"


def backports(person, *flags):
    found = person.run("show", "1", "--json", *flags).json["backports"]
    return [(each["branch"], each["state"], each["pr"]) for each in found]


def test_a_backport_is_proposed_once_and_followed_until_it_lands(alice, bob, github):
    bob.git("push", "origin", f"main:{RELEASE}")
    more = "Fixes #9.\n\nDifferential Revision: D100\n\nCo-authored-by: Zoë <z@example.com>\n"
    land_pull(bob, "Fix", {"fix.c": "x\n"}, more)
    words = ("backport", "D100", "--onto", RELEASE, "--json")
    assert "--onto" in alice.refused("backport", "D100", "--onto", "missing", expect=2)
    alice.refused(*words, "--dry-run", expect=0)

    (made,) = alice.run(*words).changes

    assert (made["title"], made["base"], github.files(2)) == (
        f"[{RELEASE}] Fix",
        RELEASE,
        ["fix.c"],
    )
    author = ("log", "-1", "--format=%an %ae %aI")
    assert alice.git(*author, made["commit"]) == bob.git(*author)
    message = alice.message(made["commit"])
    assert f"(cherry picked from commit {bob.head()})\n\nFixes issue #9." in message
    assert "Differential Revision" not in message
    assert set(alice.trailers(made["commit"])) == {"Co-authored-by", "Stacktool-Backport"}
    alice.refused(*words, expect=0)
    assert len(comments(github, 1)) == 1
    assert backports(bob) == [(RELEASE, "in-review", 2)]
    assert backports(alice, "--local") == [(RELEASE, "in-review", None)]

    github.git("update-ref", f"refs/heads/{RELEASE}", made["commit"])
    github.edit(2, state="closed")
    assert f"backport to {RELEASE}: landed (#2, " in bob.run("show", "1").out
    assert backports(bob, "--local") == [(RELEASE, "landed", None)]
    bob.push_to_trunk("Tune", {"fix.c": "y\n"}, branch=RELEASE)
    assert "already" in alice.refused(*words, expect=0)


@pytest.mark.long
def test_conflicts_and_reverts_are_taken_into_account(alice):
    alice.git("push", "origin", f"HEAD:refs/heads/{RELEASE}")
    alice.push_to_trunk("Groundwork", {"a.c": "1\n"})
    land_pull(alice, "Fix", {"a.c": "2\n", "wrong.c": "x\n"})
    alice.run("revert", "1", "--path", "wrong.c", "-m", "Wrong")
    alice.git("push", "origin", "HEAD:main")
    words = ("backport", "1", "--onto", RELEASE)

    assert '"Groundwork" changes a.c' in alice.refused(*words, expect=4)
    assert "git switch" in alice.refused(*words, "--edit")
    alice.check_out(RELEASE)
    alice.run(*words, "--edit", expect=4)
    assert f"submit --base {RELEASE}" in alice.run("backport", "--continue").err
    assert alice.git("diff", "--name-only", "HEAD~") == "a.c"

    alice.check_out("main")
    alice.run("revert", "1", "-m", "All wrong")
    alice.git("push", "origin", "HEAD:main")
    assert "stacktool reland 1" in alice.refused(*words)
