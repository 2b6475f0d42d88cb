"""`inbox` and `list`: many pull requests at once, sorted into stacks."""

import pytest


def stacks(outcome, key):
    return sorted([(c["pr"], c[key]) for c in s["changes"]] for s in outcome.json["stacks"])


def ask(github, number, **who):
    github.rest("POST", f"pulls/{number}/requested_reviewers", "alice", **who)


def test_the_inbox_has_requests_and_real_changes_but_no_mere_rebase(alice, bob, github, sandbox):
    assert "Nothing waits" in bob.run("inbox").err
    alice.submitted_stack("A", "B", "C", "D")
    alice.git("switch", "--create", "other", "origin/main")
    alice.stack("E")
    alice.submit("--draft", "--reviewer", "bob")
    alice.git("switch", "topic")
    ask(github, 1, reviewers=["bob"])
    ask(github, 4, team_reviewers=["gpu"])
    github.review(2)
    github.review(3, "REQUEST_CHANGES")
    alice.amend({"c.txt": "c2\n"}, at="HEAD~")
    alice.rebase_interactively("pick 3", "pick 0", "pick 1", "pick 2")
    alice.submit()
    github.edit(3, body="The list is gone.")
    sandbox.hide_teams()

    waiting = [(4, "team"), (1, "requested"), (3, "changed")]
    assert stacks(bob.run("inbox", "--json"), "reason") == [waiting]
    assert stacks(bob.run("inbox", "--drafts", "--json"), "reason") == [waiting, [(5, "requested")]]
    assert stacks(alice.run("inbox", "--json"), "reason") == []

    sandbox.lag(requests=100)
    github.review(1)
    shown = bob.run("inbox")
    assert shown.out.splitlines()[1:3] == [
        "  #3  C  changed since your review",
        "  #4  D  requested of your team",
    ]
    assert "1 draft" in shown.err


@pytest.mark.long
def test_list_shows_my_stacks_wherever_they_are(alice, bob, github, sandbox, clone_as):
    alice.submitted_stack("A", "B")
    bob.stack("Bobs")
    bob.submit()
    github.review(1)
    github.review(2)
    alice.amend({"a.txt": "a2\n"}, at="HEAD~")
    alice.submit()
    alice.git("switch", "--detach", "origin/main")
    sandbox.lag(requests=100)
    for branch, base in [("lower", "main"), ("upper", "lower")]:
        alice.stack(branch)
        alice.git("push", "origin", f"HEAD:refs/heads/{branch}")
        github.rest("POST", "pulls", "alice", title=branch, head=branch, base=base)
    alice.git("switch", "topic")

    assert stacks(alice.run("list", "--json"), "review") == [
        [(1, "approved-earlier"), (2, "approved")],
        [(4, "none"), (5, "none")],
    ]
    shown = alice.run("list").out
    assert "* topic -> main  2 PRs" in shown
    assert "`stacktool checkout 5` -> main" in shown
    assert bob.run("review", 5, "--approve", "--stack", "--json").column("pr") == [4, 5]


@pytest.mark.long
def test_pull_requests_are_read_in_batches(alice, bob, github):
    def push(numbers):
        alice.git("push", "--force", "origin", *(f"HEAD:refs/heads/b{n}" for n in numbers))

    alice.stack("A")
    push(range(1, 32))
    for number in range(1, 32):
        github.rest("POST", "pulls", "alice", title="A", head=f"b{number}", base="main")
    for number in range(1, 12):
        github.review(number)
    alice.amend({"a.txt": "changed\n"})
    push(range(1, 12))

    shown = []
    github.assert_cost(lambda: shown.append(bob.run("inbox", "--json")), graphql=3, fetch=1)
    # Only GitHub's record of pushes to an approved PR tells whether the approver wrote it.
    github.assert_cost(
        lambda: shown.append(alice.run("list", "--json")), graphql=6, rest=11, fetch=1
    )
    assert [len(each.json["stacks"]) for each in shown] == [11, 31]
