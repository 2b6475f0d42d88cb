"""A revert on its way to review."""

import pytest

from tests.scenarios.git.test_hooks_and_signing import FAKE_GPG
from tests.support.reverts import branches, comments, labels, land_pull


def test_submit_opens_a_pull_request_and_leaves_the_checkout_alone(alice, bob, github, clone_as):
    land_pull(bob, "Fix", {"fix.c": "x\n", "test.c": "t\n"}, "Differential Revision: D100\n")
    alice.stack("Unrelated")
    alice.write({"unrelated.txt": "uncommitted\n"})
    status = alice.git("status", "--porcelain=v2", "--branch")
    words = ("revert", "1", "--path", "fix.c", "-m", "NaN, cc @carol", "-c", "weird", "--submit")

    assert "cannot push" in clone_as("mallory").refused(*words)
    alice.refused(*words, "--dry-run", expect=0)
    alice.install_hook("pre-push", "exit 1")
    assert "--no-verify" in alice.refused(*words)
    (made,) = alice.run(*words, "--no-verify", "--json").changes

    assert (made["action"], made["pr"], made["base"]) == ("created", 2, "main")
    assert (github.pull(2)["title"], github.files(2)) == ("Partial revert D100: Fix", ["fix.c"])
    assert alice.git("status", "--porcelain=v2", "--branch") == status
    (comment,) = comments(github, 1)
    assert comment.startswith(
        "#2 proposes to revert part of this change.\n\nReason: `NaN, cc @carol`"
    )
    assert labels(github, 1) == ["revert-proposed"]
    shown = alice.run("show", "D100", "--json").json
    assert (shown["pr"], shown["state"]) == (1, "landed")

    # The same wish from a bare clone, on a newer trunk, finds that PR.
    bob.push_to_trunk("Later")
    bare = clone_as("carol", "--bare")
    assert "#2 proposes this revert already" in bare.refused(*words, expect=0)

    assert "--submit" in bare.refused(*words[:-1], expect=2)

    github.edit(2, state="closed")
    assert bare.run(*words, "--json").column("head") == [made["head"] + "-2"]


@pytest.mark.long
def test_dependents_share_one_signed_pull_request_and_land_with_it(alice, github, sandbox):
    land_pull(alice, "A", {"a.c": "1\n"})
    land_pull(alice, "B", {"a.c": "2\n", "b.c": "b\n"})
    alice.git("config", "gpg.program", alice.install_program("fake-gpg", FAKE_GPG))
    alice.git("config", "commit.gpgSign", "true")
    sandbox.require_signatures()
    words = ("revert", "1", "-m", "Hangs", "--submit", "--json")

    assert "#2" in alice.refused(*words, expect=4)
    result = alice.run(*words, "--with-dependents")

    assert result.column("title") == ['Revert "B" (#2)', 'Revert "A" (#1)']
    assert (result.column("pr"), github.files(3)) == ([3, 3], ["a.c", "b.c"])
    github.review(3)
    alice.run("land", 3)
    assert branches(github) == ["main"]
    for number in (1, 2):
        assert alice.run("show", number, "--json").json["state"] == "reverted"
        (comment,) = comments(github, number)
        assert comment.startswith(
            f"This change was reverted in {github.git('rev-parse', 'main')} (#3)"
        )
        assert labels(github, number) == ["reverted"]


@pytest.mark.long
def test_a_revert_on_head_is_submitted_as_a_change_of_its_own(alice, github):
    alice.submitted_stack("A")
    alice.git("push", "origin", "HEAD:main")
    github.edit(1, state="closed")

    alice.run("revert", "1", "-m", "Hangs")
    assert alice.submit().column("pr") == [2]
    assert "Stacktool-Revert: v1" in github.body(2)

    alice.git("push", "origin", "HEAD:main")
    alice.run("reland", "1")
    assert alice.submit().column("pr") == [3]
    assert [alice.run("show", n, "--json").json["state"] for n in "13"] == ["reverted", "in-review"]


@pytest.mark.long
def test_a_revert_that_lands_keeps_its_scope(alice, github):
    alice.commit("A", {"a.c": "a\n", "b.c": "b\n"})
    alice.submitted_stack("B")
    for number in (1, 2):
        github.review(number)
    alice.run("land", "2")

    result = alice.run("revert", "1", "--path", "a.c", "-m", "Hangs", "--submit", "--json").json
    assert [each["reason"] for each in result["dependents"]] == ["is above #1 in its stack"]
    github.review(3)
    alice.run("land", "3")

    shown = alice.run("show", "1", "--json").json
    assert shown["state"] == "partly-reverted"
    assert "it records that it undoes hunk 1 of 2, in a.c" in shown["timeline"][-1]["evidence"]
    assert alice.run("show", "3", "--json").json["state"] == "landed"


@pytest.mark.long
def test_guards_that_share_a_commit_with_a_dependent_are_known_and_come_out(alice, github):
    text = "#ifdef USE_ROCM\n#endif\nint {};\n"
    alice.push_to_trunk("Start", {"a.c": text.format("old")})
    alice.git("push", "origin", "HEAD:refs/heads/release")
    land_pull(alice, "A", {"a.c": text.format("a")})
    land_pull(alice, "B", {"a.c": text.format("b")})
    words = ("revert", "1", "-m", "Hangs", "--keep-on", "rocm")
    alice.run(*words, "--with-dependents", "--submit")
    github.review(3)
    alice.run("land", "3")
    alice.check_out("main")

    assert "already reverted" in alice.refused(*words, expect=0)
    assert "+int a;" in alice.run("backport", "1", "--onto", "release", "--dry-run").out
    assert "reverts #1 and #2" in alice.refused("reland", "3", expect=2)
    alice.run("reland", "1")
    assert (alice.path / "a.c").read_text() == text.format("a")


def test_an_archived_repository_is_not_taken_for_a_lack_of_access(alice, sandbox):
    land_pull(alice, "Fix", {"fix.c": "x\n"})
    sandbox.set_archived()

    assert "acme/kernels is archived" in alice.refused("revert", "1", "-m", "NaN", "--submit")
