"""With `revisions.source = "phabricator"`, submit keeps one revision for each commit."""

import pytest

from tests.support.phabricator import adding, ask_for_revisions, phabricator_fixture  # noqa: F401

LONG = "A\n\nFirst.\n\nSecond.\n\nThird.\n\nTest Plan: Ran it.\n"


@pytest.fixture(autouse=True)
def configured_trunk(alice):
    ask_for_revisions(alice)


def conduit_writes(github, action):
    return [request for request in github.writes_by(action) if request[0] == "conduit"]


def test_each_commit_gets_a_revision_and_only_changes_are_sent(alice, bob, github, phabricator):
    alice.commit("A\n\nWhy.\n\nTest Plan: Ran it.\n\nReviewers: carol!, alice, nobody\n")
    alice.stack("B")
    planned = alice.run("submit", "--dry-run")
    assert "Create a revision" in planned.out + planned.err
    assert phabricator.revisions() == []

    result = alice.submit("--reviewer", "acme/gpu")

    assert result.column("revision") == ["D1", "D2"]
    first, second = phabricator.revisions()
    assert (first["title"], first["testPlan"]) == ("A", "Ran it.")
    assert first["summary"] == f"Why.\n\nPull Request: {result.changes[0]['url']}"
    assert second["testPlan"] == "None given."
    assert phabricator.reviewers(1) == {"carol": "blocking", "gpu": "added"}
    assert "knows no @nobody" in result.err
    assert phabricator.edges() == {(2, 1)}
    assert "+b\n" in phabricator.patch(2) and "a.txt" not in phabricator.patch(2)
    assert phabricator.diffs(1)[0]["authorEmail"] == "alice@example.com"
    assert all(f"{phabricator.url}/D2" in text for text in (alice.message(), github.body(2)))

    assert github.writes_by(lambda: alice.run("submit")) == []
    bob.push_to_trunk("Newer")
    alice.rebase_on_trunk()
    assert conduit_writes(github, alice.submit) == []

    alice.amend({"b.txt": "new\n"})
    alice.submit("--message", "Renew b")
    assert [len(phabricator.diffs(number)) for number in (1, 2)] == [1, 2]
    assert (phabricator.comments(1), phabricator.comments(2)) == ([], ["Renew b"])

    phabricator.edit(1, {"reject": True})
    assert "needs-revision" in alice.run("status", "--json").out
    assert "needs-revision" in alice.run("show", "D1", "--json").out


@pytest.mark.long
def test_edges_follow_reorders_and_drops_and_spare_those_made_by_hand(alice, phabricator):
    alice.submitted_stack("A", "B", "C")
    other = phabricator.create()
    phabricator.edit(2, {"parents.add": [phabricator.phid(other)]})

    alice.rebase_interactively("pick 2", "pick 1", "pick 0")
    alice.submit()
    assert phabricator.edges() == {(1, 2), (2, 3), (2, other)}

    alice.rebase_interactively("pick 0", "pick 2")
    alice.submit()
    assert phabricator.edges() == {(1, 3), (2, 3), (2, other)}

    phabricator.edit(1, {"parents.set": []})
    alice.submit()
    assert phabricator.edges() == {(2, 3), (2, other)}


@pytest.mark.long
def test_the_edge_to_a_landed_revision_stays(alice, github, phabricator):
    alice.submitted_stack("A", "B")
    alice.git("push", "origin", "HEAD~:main")
    phabricator.edit(1, {"accept": True})
    phabricator.edit(1, {"close": True}, "alice")
    alice.rebase_on_trunk()

    assert conduit_writes(github, alice.submit) == []
    assert phabricator.edges() == {(2, 1)}


def test_an_edge_that_would_close_a_cycle_is_left_out(alice, phabricator):
    alice.submitted_stack("A", "B")
    between = phabricator.create(summary="Depends on D1")
    phabricator.edit(2, {"parents.add": [phabricator.phid(between)]})
    alice.rebase_interactively("pick 1", "pick 0")

    assert "cannot depend on it" in alice.submit().err
    assert phabricator.edges() == {(2, between), (between, 1)}


@pytest.mark.long
def test_edits_made_in_phabricator_are_kept(alice, phabricator):
    alice.commit(LONG + "\nReviewers: bob\n")
    alice.submit()
    summary = phabricator.revision(1)["summary"].replace("Third.", "Three.")
    edits = {"title": "Better", "summary": summary, "testPlan": "On a TPU."}
    phabricator.edit(1, edits | {"reviewers.set": [phabricator.phid("@carol")]})

    alice.amend(replace=("First.", "One."))
    alice.amend(replace=("Ran it.", "On a GPU."))
    result = alice.submit()

    revision = phabricator.revision(1)
    assert revision["summary"].startswith("One.\n\nSecond.\n\nThree.\n")
    assert (revision["title"], revision["testPlan"]) == ("Better", "On a TPU.")
    assert "test plan of D1 was edited both" in result.err
    assert (phabricator.reviewers(1), len(phabricator.diffs(1))) == ({"carol": "added"}, 1)

    phabricator.update(1, adding("theirs.txt"))
    alice.amend(replace=("On a GPU.", "On a TPU."))
    assert "edited both" not in alice.submit().err
    assert "theirs.txt" in phabricator.patch(1)
    alice.amend({"a.txt": "new\n"})
    assert "stays in the revision's history" in alice.submit().err


@pytest.mark.long
def test_what_phabricator_would_refuse_is_made_acceptable(alice, phabricator):
    title, quoted = "É" * 200, "```\nTests: 3 passed\n```"
    files = {"latin.txt": b"caf\xe9\n", "blob.bin": b"\0\1", "sp ace.txt": "é\r\n"}
    alice.commit(f"{title}\n\n{quoted}\n".encode() + b"Caf\xe9.\n", files)
    alice.submit()

    revision = phabricator.revision(1)
    assert revision["title"] == "É" * 123 + "..."
    assert revision["summary"].startswith(f"...{'É' * 77}\n\n```\n Tests: 3 passed\n```\nCafé.")
    assert "+é\r\n" in phabricator.patch(1) and "+caf" not in phabricator.patch(1)


@pytest.mark.long
def test_revisions_that_are_not_the_commits_to_update_are_left_alone(alice, github, phabricator):
    phabricator.create(login="bob")
    for ending in ({"abandon": True}, {"close": True}):
        number = phabricator.create(login="alice")
        phabricator.edit(number, {"accept": True}, "carol")
        phabricator.edit(number, ending, "alice")
    phabricator.create(login="alice")
    ids = ["D1", "D2", "D3", "https://phab.invalid/D4", "D99"]
    for title, revision in zip("ABCDE", ids, strict=True):
        alice.commit(f"{title}\n\nDifferential Revision: {revision}\n")
    before = phabricator.revisions()

    said = alice.submit().err

    assert phabricator.revisions() == before
    reasons = ["D1 is someone else's", "D2 is abandoned", "D3 is closed", "D4 is not", "D99 is not"]
    assert [reason for reason in reasons if reason not in said] == []

    alice.run("link", "--remove", "D3", "3")
    assert alice.submit().column("revision") == ["D1", "D2", "D5", "D4", "D99"]


def test_a_revision_made_with_arc_is_continued_and_keeps_its_words(alice, phabricator):
    phabricator.create(login="alice", title="From arc")
    alice.commit("A\n\nDifferential Revision: D1\n")
    alice.submit()

    assert [revision["title"] for revision in phabricator.revisions()] == ["From arc"]
    assert "a.txt" in phabricator.patch(1)


def test_without_a_token_submit_changes_nothing(alice):
    alice.stack("A")
    del alice.env["STACKTOOL_PHABRICATOR_TOKEN"]

    assert "arc install-certificate" in alice.refused("submit", expect=2)
