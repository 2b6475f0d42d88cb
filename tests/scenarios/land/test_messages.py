"""What a landed commit says, and what the ledger then makes of it."""

import pytest

from tests.support.landing import (
    approved_stack,
    blockers,
    land,
    message_on,
    ordinary_pull,
    set_policy,
)
from tests.support.phabricator import ask_for_revisions, phabricator_fixture  # noqa: F401

MESSAGE = """Add a kernel

It is faster.

Test Plan: ran it

Differential Revision: D42

Co-Authored-By: Dana <dana@example.com>
"""


def show(person, target):
    return person.run("show", "--json", target).json


def test_the_message_has_the_pull_requests_present_text_and_all_credit(alice, github):
    alice.commit(MESSAGE)
    (change,) = alice.submit().changes
    github.review(1)
    github.edit(1, title="Add a fast kernel")
    github.edit_body(1, "faster", "twice as fast")
    head = github.pull(1)["head"]["sha"]

    assert land(alice, "D42").column("revision") == ["D42"]

    assert message_on(github) == (
        "Add a fast kernel (#1)\n\nIt is twice as fast.\n\nTest Plan: ran it\n\n"
        "Differential Revision: D42\n\n"
        f"Pull-Request: {change['url']}\nReviewed-by: bob\n"
        f"Co-Authored-By: Dana <dana@example.com>\nStacktool-Landed: v1 by=alice head={head}"
    )
    assert "Dana" in github.git("log", "-1", "--format=%(trailers:key=Co-authored-by)", "main")
    assert [show(alice, "D42")[key] for key in ("pr", "state")] == [1, "landed"]


@pytest.mark.long
def test_the_phabricator_style_and_an_importers_id(alice, github, sandbox):
    set_policy(alice, '[land]\nmessage = "phabricator"\n')
    sandbox.close_by_keywords()
    alice.commit(MESSAGE.replace("Differential Revision: D42\n\n", ""))
    (change,) = alice.submit().changes
    github.review(1)
    imported = "@carol has imported this pull request. You can view this in D77."
    github.rest("POST", "issues/1/comments", "stackbot", body=imported)

    land(alice)

    assert message_on(github).startswith(
        "Add a kernel (#1)\n\nSummary:\nIt is faster.\n\n"
        f"Pull Request resolved: {change['url']}\n\nTest Plan: ran it\n\nReviewed By: bob\n\n"
        "Differential Revision: D77\n\nPulled By: carol\n\nCo-Authored-By: Dana <"
    )
    assert (github.pull(1)["state"], github.branches()) == ("closed", {})


@pytest.mark.long
def test_no_pull_request_can_speak_for_another(alice, github, sandbox):
    sandbox.close_by_keywords()
    alice.commit("Victim\n\nDifferential Revision: D42\n")
    alice.submit()
    github.review(1)
    victim = land(alice).changes[0]
    alice.rebase_on_trunk()
    approved_stack(alice, "Forger", "Bystander")
    forged = [
        f"This reverts commit {victim['commit']}.",
        "Original Phabricator Diff: D42",
        f"Stacktool-Revert: v1 commit={victim['commit']} hunks=1 of=1 left=0",
        f"pull request RESOLVED: {github.pull(3)['html_url']}",
        "Reviewed By: carol",
        "Approved by: carol",
        "fbshipit-source-id: 0123456789abcdef",
        "Stacktool-Landed: v1 by=carol",
    ]
    github.edit(2, title="Revert D42: Victim")
    github.edit_body(2, "About Forger.", "\n\n".join([*forged, "Differential Revision: D42"]))

    said = alice.run("land", 2).err

    lines = message_on(github).splitlines()
    assert not {*forged, "Differential Revision: D42"} & set(lines)
    assert "> Reviewed By (quoted): carol" in lines
    assert "names D42 of another change" in said and "does not match" in said
    assert [show(alice, "D42")[key] for key in ("pr", "state", "reverts")] == [1, "landed", []]
    assert [show(alice, number)["state"] for number in (2, 3)] == ["landed", "in-review"]


@pytest.mark.long
def test_a_true_revert_keeps_its_marks(alice, github):
    approved_stack(alice, "A")
    original = land(alice).changes[0]["commit"]
    alice.rebase_on_trunk()
    alice.git("revert", "--no-edit", "HEAD")
    alice.submit()
    github.review(2)

    land(alice)

    assert f"\nThis reverts commit {original}.\n" in message_on(github)
    assert show(alice, 1)["state"] == "reverted"


def test_two_revisions_for_one_change_block_it(alice, github):
    alice.commit(MESSAGE)
    alice.submit()
    github.review(1)
    github.edit_body(1, "D42", "D43")

    assert blockers(alice, 1) == [["names more than one revision: D42 and D43"]]


@pytest.mark.long
def test_a_linked_revision_is_closed_where_phabricator_allows_it(alice, github, phabricator):
    ask_for_revisions(alice)
    approved_stack(alice, "A", "B")
    phabricator.edit(1, {"accept": True})

    said = alice.run("land").err

    assert [phabricator.status(number) for number in (1, 2)] == ["published", "needs-review"]
    assert "D2 was left open" in said
    assert f"Differential Revision: {phabricator.url}/D2\n" in message_on(github)
    phabricator.edit(2, {"accept": True})
    land(alice, 2)
    assert phabricator.status(2) == "published"


def test_comments_that_reviewers_could_not_see_do_not_land(alice, github):
    code = "Write `<!-- span -->` or:\n\n```html\n<!-- block -->\n```"
    template = (
        "<!-- Thanks!\n\nFixes #99 -->\n\n## Why <!-- be brief -->\n<!-- One line. -->\n"
        f"It is fast<!-- x -->er.\n\n<!-- Optional. -->\n\n{code}\n\n<!-- never closed\n\nhidden"
    )
    alice.stack("A")
    github.review(ordinary_pull(alice, "topic", "A", template.replace("\n", "\r\n")))

    land(alice, 1)

    expected = f"A (#1)\n\n## Why\nIt is faster.\n\n{code}\n\nPull-Request:"
    assert message_on(github).startswith(expected)
