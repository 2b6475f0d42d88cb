"""A PR that lands or is closed while a submit pushes to it, or that landed before an amend."""

import pytest

from tests.support.faults import PUSH, failing, meanwhile
from tests.support.landing import approved_stack


def import_first_version(bob):
    """As `land` does before it tidies up: the trunk has the change, and the PR is still open."""
    link = bob.github.pull(1)["html_url"]
    bob.push_to_trunk(f"A (#1)\n\nPull Request resolved: {link}\n", {"a.txt": "a\n"})


def trunk_tip(github):
    return github.git("rev-parse", "main")[:10]


@pytest.mark.parametrize("flags", [[], ["--direct"], ["--single"]])
@pytest.mark.parametrize("is_closed", [False, True])
def test_an_update_that_missed_the_landing_is_reported_and_survives_a_rebase(
    alice, bob, github, sandbox, flags, is_closed
):
    alice.stack("A")
    alice.run("submit", *flags)
    alice.amend({"fix.txt": "fix\n"}, replace=("About A", "With a fix"))

    def land():
        import_first_version(bob)
        if is_closed:
            github.edit(1, state="closed")

    with meanwhile(sandbox, PUSH, "before", land):
        said = alice.run("submit", *flags, expect=4).err

    assert f"#1 landed on main as {trunk_tip(github)}" in said
    assert "`stacktool rebase`" in said
    assert "With a fix" not in github.body(1)
    alice.run("rebase")
    assert alice.git("diff", "--name-only", "origin/main") == "fix.txt"


def test_a_whole_land_between_the_read_and_the_push_is_reported(alice, bob, github, sandbox):
    approved_stack(alice, "A")
    alice.amend({"fix.txt": "fix\n"})

    with meanwhile(sandbox, PUSH, "before", lambda: bob.run("land", "1")):
        said = alice.run("submit", expect=4).err

    assert f"#1 landed on main as {trunk_tip(github)}" in said
    assert not github.branches()


def test_a_landing_is_noticed_after_the_answer_to_the_push_was_lost(alice, bob, sandbox):
    alice.submitted_stack("A")
    alice.amend({"fix.txt": "fix\n"})

    with (
        meanwhile(sandbox, PUSH, "before", lambda: import_first_version(bob)),
        failing(sandbox, PUSH.nth(2), "after", "drop"),
    ):
        assert "#1 landed on main as" in alice.run("submit", expect=4).err


@pytest.mark.parametrize("flags", [[], ["--single"]])
def test_an_update_to_a_pull_request_that_was_closed_meanwhile_is_reported(
    alice, github, sandbox, flags
):
    alice.stack("A")
    alice.run("submit", *flags)
    alice.amend({"fix.txt": "fix\n"})

    with meanwhile(sandbox, PUSH, "before", lambda: github.edit(1, state="closed")):
        said = alice.run("submit", *flags, expect=4).err

    assert "#1 was closed while this submit was pushing" in said
    if not flags:
        assert f"`stacktool unlink {alice.head()[:10]}`" in said
        alice.run("unlink", alice.head()[:10])
    alice.run("submit", *flags)
    assert github.files(2) == ["a.txt", "fix.txt"]


def test_a_mere_rebase_of_what_landed_meanwhile_is_skipped(alice, bob, sandbox):
    alice.submitted_stack("A", "B")
    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()

    with meanwhile(sandbox, PUSH, "before", lambda: import_first_version(bob)):
        result = alice.run("submit", "--json")

    assert result.column("action") == ["skipped", "updated"]


@pytest.mark.parametrize("flags", [[], ["--single"]])
def test_another_change_that_lands_meanwhile_is_no_obstacle(alice, bob, github, sandbox, flags):
    alice.stack("A")
    alice.run("submit", *flags)
    alice.amend({"fix.txt": "fix\n"}, replace=("About A", "With a fix"))

    with meanwhile(sandbox, PUSH, "before", lambda: bob.push_to_trunk("Other")):
        result = alice.run("submit", "--json", *flags)

    assert result.column("action") == ["updated"]
    assert "With a fix" in github.body(1)


@pytest.mark.parametrize("is_rebased", [False, True])
def test_an_amend_after_a_proper_landing_names_the_trunk_commit(alice, bob, github, is_rebased):
    approved_stack(alice, "A")
    bob.run("land", "1")
    alice.amend({"fix.txt": "fix\n"})
    if is_rebased:
        alice.rebase_on_trunk()

    said = alice.refused("submit")

    assert f"#1 landed on main as {trunk_tip(github)}" in said
    alice.run("rebase")
    alice.run("unlink", "1")
    assert alice.submit().column("pr") == [2]
    assert github.files(2) == ["fix.txt"]


@pytest.mark.parametrize("is_amended", [False, True])
def test_a_branch_whose_ordinary_pull_request_landed_names_the_trunk_commit(
    alice, bob, github, is_amended
):
    alice.stack("A")
    alice.run("submit", "--single")
    github.review(1)
    bob.run("land", "1")
    if is_amended:
        alice.amend({"fix.txt": "fix\n"})
    else:
        alice.commit("Fix")

    assert f"#1 landed on main as {trunk_tip(github)}" in alice.refused("submit", "--single")
    alice.run("rebase")
    alice.run("submit", "--single")
    assert github.files(2) == ["fix.txt"]


def test_a_commit_that_landed_and_was_reverted_is_sent_through_a_rebase(alice, bob, github):
    approved_stack(alice, "A")
    bob.run("land", "1")
    landed = trunk_tip(github)
    bob.check_out("main")
    bob.git("revert", "--no-edit", "HEAD")
    bob.git("push", "origin", "HEAD:main")

    said = alice.refused("submit")

    assert f"#1 landed on main as {landed}, and was reverted" in said
    assert "Run `stacktool rebase`" in said


def test_an_update_to_an_open_pull_request_mentions_a_known_landing(alice, bob, github):
    alice.submitted_stack("A")
    import_first_version(bob)
    alice.git("fetch")
    alice.amend({"fix.txt": "fix\n"})

    assert f"An earlier version of #1 landed on main as {trunk_tip(github)}" in alice.submit().err
