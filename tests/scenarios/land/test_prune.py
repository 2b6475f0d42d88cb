"""`prune`."""

from functools import partial

from tests.support.faults import meanwhile, query
from tests.support.landing import ordinary_pull


def slots(github):
    return sorted({branch.rpartition("/")[0] for branch in github.branches()})


def test_only_my_finished_pull_requests_lose_their_branches_and_only_when_told(alice, bob, github):
    alice.submitted_stack("Closed")
    alice.git("reset", "--hard", "origin/main")
    alice.submitted_stack("Open", "Button", "Underfoot", "Pushed")
    bob.submitted_stack("Theirs")
    for number in (1, 4, 5, 6):
        github.edit(number, state="closed")
    github.rest("PUT", "pulls/3/merge", merge_method="squash")
    bob.push_to_trunk("Late", branch="gh/alice/5/head")
    ordinary_pull(bob, "child", "Child", base="gh/alice/4/head")
    alice.git("push", "origin", "HEAD:refs/heads/gh/alice/9/head")

    assert "add --yes" in alice.refused("prune")
    assert "#2 is still open" in alice.refused("prune", 2, expect=2)
    planned = alice.run("prune", "--dry-run", "--json")
    assert planned.column("reason") == [
        None,
        "merged into its own base, which lands nothing",
        "#7 stands on it",
        "its head was pushed to afterwards",
    ]

    shown = alice.run("prune", "--yes").out
    assert shown.startswith("#1  closed  Closed\n  gh/alice/1/{base,head,orig}\n")
    assert shown.endswith("Deleted 3 branches of 1 finished PR.\n")
    assert "gh/bob/1" in slots(github)

    alice.run("prune", "--all", "--yes")
    alice.run("prune", "--yes", 3)
    assert slots(github) == [f"gh/alice/{number}" for number in (2, 4, 5, 9)]
    assert "Nothing to prune" in alice.run("prune").err


def test_what_may_yet_be_needed_is_kept(alice, github, sandbox):
    alice.submitted_stack("A", "B")
    github.edit(1, state="closed")
    assert alice.run("prune", "--yes", "--json").column("reason") == ["#2 stands on it"]

    github.edit(2, state="closed")
    finding_what_is_based_on_them = query("baseRefName:")
    reopen = partial(github.edit, 1, state="open")
    with meanwhile(sandbox, finding_what_is_based_on_them, "after", reopen):
        shown = alice.run("prune", "--yes").out
    assert shown.endswith("it changed in the meantime\nDeleted 3 branches of 1 finished PR.\n")
    assert slots(github) == ["gh/alice/1"]


def test_a_terminal_shows_the_branches_before_it_asks(alice, github, terminal):
    alice.submitted_stack("A")
    github.edit(1, state="closed")

    code, screen = terminal(alice, "prune", keys=b"y\n")

    assert screen.index("gh/alice/1/{base,head,orig}") < screen.index("Go ahead?")
    assert (code, github.branches()) == (0, {})
