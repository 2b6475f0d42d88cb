"""A sign-off is on each commit that the PR lists, where a sign-off check looks for it."""

import pytest

from tests.support.landing import land, message_on

SIGNER = "Alice <alice@example.com>"


def signed(person, *titles):
    for title in titles:
        person.commit(f"{title}\n\nAbout {title}.\n\nSigned-off-by: {SIGNER}\n")


def signers(github, revisions):
    """Of each commit, as git reads its trailers."""
    form = "--format=[%(trailers:key=Signed-off-by,valueonly,separator=%x2C)]"
    return set(github.git("log", form, revisions).splitlines())


@pytest.mark.parametrize(
    "layout", ["--no-direct", pytest.param("--direct", marks=pytest.mark.long)]
)
def test_every_version_carries_the_sign_off(alice, github, layout):
    signed(alice, "A", "B")
    alice.run("submit", layout)
    alice.rebase_interactively("pick 1", "pick 0")
    alice.run("submit", "-m", "Reordered")

    for number in (1, 2):
        assert signers(github, f"main..gh/alice/{number}/head") == {f"[{SIGNER}]"}
    assert "Reordered" in [v["note"] for v in alice.run("log", 1, "--json").json["versions"]]


@pytest.mark.long
def test_so_do_the_commits_that_land_adds(alice, bob, github, sandbox):
    signed(alice, "A")
    alice.submit()
    github.review(1)
    bob.push_to_trunk("Newer")
    sandbox.add_ruleset("main", approvals=0, required_checks=["dco"], strict=True)
    github.set_status(1, "dco", "success")

    land(alice, "--timeout", 0, expect=None)

    assert github.git("log", "-1", "--format=%s", "gh/alice/1/head") == "Catch up with main"
    assert signers(github, "main..gh/alice/1/head") == {f"[{SIGNER}]"}


@pytest.mark.long
def test_a_late_sign_off_cannot_reach_earlier_versions_and_submit_says_so(alice, github):
    alice.submitted_stack("A")
    alice.git("commit", "--amend", "--no-edit", "--signoff")

    assert "lack the sign-off" in alice.run("submit").err
    assert "sign-off" not in alice.run("submit").err
    github.review(1)
    land(alice)
    assert "Signed-off-by" in message_on(github)
