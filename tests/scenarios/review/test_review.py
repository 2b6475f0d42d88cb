"""`review` is tied to what was seen, and is given once."""

import pytest

from tests.support.faults import WRITE, failing


def reviews(github, number):
    return [(r["state"], r["commit_id"]) for r in github.rest("GET", f"pulls/{number}/reviews")]


def head_of(github, number):
    return github.pull(number)["head"]["sha"]


def test_an_approval_does_not_land_on_a_head_pushed_meanwhile(alice, bob, github):
    alice.submitted_stack("A", "B")
    seen = head_of(github, 1), head_of(github, 2)
    bob.run("checkout", 2)
    alice.amend({"a.txt": "unseen\n"}, at="HEAD~")
    alice.submit()
    approve = ("review", 2, "--approve", "--stack")
    assert github.writes_by(lambda: bob.run(*approve, "--dry-run")) == []

    said = bob.run(*approve).err
    assert [reviews(github, n) for n in (1, 2)] == [[("APPROVED", oid)] for oid in seen]
    assert "#1 has moved on to v2, with changes that the review does not cover" in said
    assert "#2 has moved on to v2, which makes the same change" in said
    assert alice.run("status", "--json").column("review") == ["approved-earlier", "approved"]
    assert bob.run(*approve, "--json").column("action") == ["unchanged", "unchanged"]

    bob.run("diff", 1, "--since-review")
    assert bob.run(*approve, "--json").column("action") == ["approved", "unchanged"]
    assert reviews(github, 1)[1:] == [("APPROVED", head_of(github, 1))]

    github.rest("POST", "pulls/1/requested_reviewers", "alice", reviewers=["bob"])
    assert bob.run("review", 1, "--approve", "--json").column("action") == ["approved"]
    bob.run("review", 2, "--request-changes", "-m", "No.", "--version", 2)
    assert reviews(github, 2)[1:] == [("CHANGES_REQUESTED", head_of(github, 2))]


@pytest.mark.long
def test_a_lost_answer_makes_no_second_review(alice, bob, github, sandbox):
    alice.submitted_stack("A", "B")
    comment = ("review", 2, "--comment", "-m", "Hm.", "--stack", "--json")
    bob.git("fetch")
    assert github.writes_by(lambda: bob.run(*comment, "--dry-run")) == []
    seen = head_of(github, 2)

    def push():
        alice.amend({"b.txt": "unseen\n"})
        alice.submit()

    with failing(sandbox, WRITE, "after", "drop", push):
        assert bob.run(*comment).column("action") == ["commented", "commented"]
    assert (len(reviews(github, 1)), reviews(github, 2)) == (1, [("COMMENTED", seen)])

    unseen = bob.run("review", 2, "--approve")
    assert ("#2 v2" in unseen.out, "has not shown #2" in unseen.err) == (True, True)


@pytest.mark.long
def test_a_review_that_cannot_stand_is_refused(alice, bob, github):
    alice.submitted_stack("A", "B")
    assert "your own" in alice.refused("review", 1, "--approve")
    assert "-m TEXT" in bob.refused("review", 1, "--request-changes", expect=2)
    assert "one of" in bob.refused("review", 1, "--approve", "--comment", expect=2)
    assert "no pull request #9" in bob.refused("review", 9, "--approve", expect=2)

    alice.amend({"b.txt": "only in orig\n"})
    alice.git("push", "--force", "origin", "HEAD:gh/alice/2/orig")
    assert "not the change that the PR shows" in bob.run("checkout", 2).err
    assert "stacktool diff 2" in bob.refused("review", 2, "--approve", "--stack")

    bob.run("diff", 2)
    github.edit(2, base="main")
    assert "its base has moved" in bob.refused("review", 2, "--approve")


@pytest.mark.long
def test_an_approval_moves_on_only_with_code_that_was_shown(alice, bob, github):
    alice.submitted_stack("A", "B")
    bob.run("diff", 2)
    alice.amend({"b.txt": "unseen\n"})
    alice.submit()
    approve = ("review", 2, "--approve", "--json")

    bob.run("log", 2)
    assert bob.run(*approve).column("version") == [1]
    bob.run("log", 2, "-p")
    assert bob.run(*approve).column("version") == [2]

    github.edit(2, base="main")
    assert "+++ b/a.txt" in bob.run("diff", 2, "--since-review").out


def test_a_stack_is_not_approved_with_what_was_pushed_below_since_one_looked(alice, bob, github):
    alice.submitted_stack("A", "B", "C")
    bob.run("diff", 3)
    alice.amend({"a.txt": "unseen\n"}, at="HEAD~2")
    alice.submit()
    approve = ("review", 3, "--stack", "--approve")

    said = bob.refused(*approve)

    assert "#1 changed after you read" in said and "#2" not in said
    bob.run("diff", 1)
    bob.run(*approve)
    assert alice.run("status", "--json").column("review") == ["approved"] * 3


def test_a_stack_is_not_approved_above_what_one_has_read(alice, bob, github):
    alice.submitted_stack("A")
    bob.run("diff", 1)
    alice.stack("B", "C")
    alice.submit()
    approve = ("review", 3, "--stack", "--approve")

    assert "has not shown #2 and #3" in bob.refused(*approve)

    bob.run(*approve, "--version", 1)
    assert alice.run("status", "--json").column("review") == ["approved"] * 3
