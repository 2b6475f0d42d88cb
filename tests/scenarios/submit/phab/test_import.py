"""`phab import` makes a revision of a contributor's pull request."""

import pytest

from tests.support.phabricator import phabricator_fixture  # noqa: F401


@pytest.fixture
def propose(clone_as, sandbox):
    """Mallory, who cannot push, commits and proposes the result from her fork."""
    mallory = clone_as("mallory")

    def propose(title, body=""):
        mallory.commit(title)
        return sandbox.propose_from_fork("mallory", mallory.path, "main", title, body)

    return propose


def comments(github, number=1):
    return [comment["body"] for comment in github.rest("GET", f"issues/{number}/comments")]


def test_a_fork_is_imported_and_followed(alice, bob, github, phabricator, propose):
    propose("Fix @carol [x](y)", "Why.\r\n\r\nTest Plan: Ran it.\r\n")
    bob.push_to_trunk("Newer")
    assert github.writes_by(lambda: alice.run("phab", "import", "1", "--dry-run")) == []

    (change,) = alice.run("phab", "import", "#1", "--json").changes

    assert (change["pr"], change["revision"], change["action"]) == (1, "D1", "created")
    revision = phabricator.revision(1)
    assert (revision["title"], revision["testPlan"]) == ("Fix @carol [x](y)", "Ran it.")
    assert revision["summary"] == f"Why.\n\nPull Request: {change['url']}"
    assert "fix.txt" in phabricator.patch(1) and "newer.txt" not in phabricator.patch(1)
    assert phabricator.diffs(1)[0]["authorName"] == "Mallory"
    link = f"[D1]({phabricator.url}/D1)"
    assert comments(github) == [
        f"`alice` has imported this pull request into Phabricator as {link}."
    ]
    assert github.writes_by(lambda: bob.run("phab", "import", change["url"])) == []

    propose("More")
    assert bob.run("phab", "import", "D1", "--json").column("action") == ["updated"]
    assert all(name in phabricator.patch(1) for name in ("fix.txt", "more.txt"))
    assert (len(phabricator.revisions()), len(comments(github))) == (1, 1)


def test_a_contributor_cannot_have_a_revision_overwritten(alice, github, phabricator, propose):
    phabricator.create(login="alice", summary="See https://example.com/acme/kernels/pull/1")
    propose("Fix", "Differential Revision: D1")
    assert "not made from it" in alice.refused("phab", "import", "1")

    github.edit(1, body="")
    forged = "alice has imported this pull request as D1."
    github.rest("POST", "issues/1/comments", "mallory", body=forged)
    assert alice.run("phab", "import", "1", "--json").column("revision") == ["D2"]
    assert len(phabricator.diffs(1)) == 1


def test_an_imported_id_reaches_the_commit_at_the_next_submit(alice, bob, phabricator):
    alice.submitted_stack("A", "B")
    bob.run("phab", "import", "2")

    assert "b.txt" in phabricator.patch(1) and "a.txt" not in phabricator.patch(1)
    assert phabricator.revision(1)["summary"].startswith("About B.\n\nPull Request: ")
    assert alice.submit().column("revision") == [None, "D1"]
    assert alice.run("phab", "import", "HEAD", "--json").column("revision") == ["D1"]


def test_what_cannot_be_imported_is_refused(alice, github, phabricator, propose):
    propose("Fix")
    alice.run("phab", "import", "1")
    phabricator.edit(1, {"abandon": True}, "alice")
    assert "abandoned" in alice.refused("phab", "import", "1")
    github.edit(1, state="closed")
    assert "#1 is closed" in alice.refused("phab", "import", "1")
    assert "no pull request #7" in alice.refused("phab", "import", "7", expect=2)
    elsewhere = "https://github.com/other/repo/pull/1"
    assert "other/repo" in alice.refused("phab", "import", elsewhere, expect=2)


def test_a_revision_is_found_again_behind_newer_ones(alice, github, phabricator, propose, request):
    """Under `make sweep`, behind a whole page of them."""
    propose("Fix")
    alice.run("phab", "import", "1")
    (comment,) = github.rest("GET", "issues/1/comments")
    github.rest("DELETE", f"issues/comments/{comment['id']}")
    for _ in range(100 if request.config.getoption("--every-fault") else 2):
        phabricator.create()

    assert alice.run("phab", "import", "1", "--json").column("revision") == ["D1"]
    assert len(comments(github)) == 1
