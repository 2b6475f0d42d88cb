"""`undo` takes back stacktool's commands one by one, and never loses work."""

import json

import pytest

from stacktool.cli.invocation import Invocation
from stacktool.state.journal import Journal


def undone(person):
    return (person.run("undo", "--json").json["undone"] or {}).get("command")


def test_undoing_past_a_submit_keeps_the_links_so_the_pulls_go_back_too(alice, bob, github):
    alice.submitted_stack("A", "B")
    alice.stack("C")
    tree = alice.head("HEAD^{tree}")
    bob.push_to_trunk("News\n")
    alice.run("rebase")
    alice.run("amend", "HEAD", "-m", "Renamed")
    alice.write({"a.txt": "regretted\n"})
    alice.git("add", "a.txt")
    alice.run("absorb")
    alice.submit()
    top = alice.head()

    assert "Would take back the absorb" in alice.run("undo", "--dry-run").out
    assert alice.head() == top
    assert undone(alice) == "absorb"
    assert alice.git("diff", "--cached", "--name-only") == "a.txt"
    assert [undone(alice), undone(alice)] == ["amend", "rebase"]

    assert (alice.head("HEAD^{tree}"), alice.git("status", "--short")) == (tree, "M  a.txt")
    assert alice.submit().column("pr") == [1, 2, 3]
    assert (github.pull(3)["title"], github.git("show", "gh/alice/1/head:a.txt")) == ("C", "a")
    journal = alice.run("undo", "--list", "--json").json["journal"]
    assert " ".join(row["command"] for row in journal) == "submit rebase amend absorb submit submit"
    assert [row["undone"] for row in journal] == [False, True, True, True, True, False]
    assert alice.run("undo", "--list").out.splitlines()[0].endswith("(next to undo)")


@pytest.mark.long
def test_sync_link_unlink_and_revert_are_taken_back(alice, github):
    alice.stack("Old")
    alice.git("push", "origin", "HEAD:main")
    alice.submitted_stack("A")
    github.edit(1, title="From the web")
    tips = []
    commands = [["sync"], ["link", "D5"], ["unlink"], ["revert", "HEAD~", "--here", "-m", "Broke"]]
    for command in commands:
        tips.append(alice.head())
        alice.run(*command)

    for command, tip in zip(reversed(commands), reversed(tips), strict=True):
        assert (undone(alice), alice.head()) == (command[0], tip)

    assert [undone(alice), undone(alice), alice.head()] == ["submit", None, tips[0]]
    assert alice.git("status", "--short") == ""


def test_later_work_and_other_branches_are_left_alone(alice):
    alice.stack("A")
    alice.run("amend", "HEAD", "-m", "New")
    alice.stack("B")
    assert "gained 1 commit since `stacktool amend`" in alice.refused("undo")
    alice.git("reset", "--soft", "HEAD~")
    alice.git("commit", "--amend", "--no-edit")
    assert "would lose your later work" in alice.refused("undo")
    alice.git("switch", "--create", "other")
    assert "amend, was run on topic" in alice.refused("undo", expect=0)


def test_an_older_journal_opens_whole_and_a_landing_cannot_be_undone(alice, monkeypatch):
    alice.stack("A")
    first = alice.head()
    alice.amend(replace=("About", "More on"))
    attempt = {"change_id": "1", "slot": "gh/alice/9", "tree": "t", "text": "x", "opens": False}
    attempt |= {"from_tree": None, "from_text": None, "branch": "HEAD", "title": "", "author": ""}
    move = {"command": "sync", "time": 1, "ref": "refs/heads/topic", "old": first}
    older = {"version": 1, "attempts": [attempt], "stacks": {"refs/heads/topic": [4]}}
    moves = [move | {"new": alice.head()}, "damaged"]
    alice.write({".git/stacktool/journal.json": json.dumps(older | {"moves": moves})})

    assert (undone(alice), alice.head()) == ("sync", first)

    now = json.loads((alice.path / ".git/stacktool/journal.json").read_text())
    assert (now.pop("moves")[:2], now) == (moves, older)
    monkeypatch.chdir(alice.path)
    Journal(Invocation().context).record_remote_action(
        "land", "#4 landed.", "Run `stacktool revert 4`."
    )
    assert "stacktool revert 4" in alice.refused("undo")
    assert "land  #4 landed." in alice.run("undo", "--list").out


@pytest.mark.long
def test_a_first_submit_is_taken_back_alone(alice):
    alice.stack("A")
    alice.run("amend", "HEAD", "-m", "New")
    alice.submit()

    assert "again takes back the amend" in alice.refused("undo", expect=0)
    assert (undone(alice), alice.submit().column("pr")) == ("amend", [1])


def test_a_checkout_goes_back_to_where_it_started(alice, bob):
    alice.submitted_stack("A", "B")
    bob.run("checkout", 1)
    first = bob.head()
    bob.run("checkout", 2)
    bob.write({"b.txt": "mine\n"})
    assert "uncommitted work in b.txt" in bob.refused("undo")
    bob.git("restore", "b.txt")

    assert (undone(bob), bob.head()) == ("checkout", first)
    assert (undone(bob), bob.git("branch", "--show-current")) == ("checkout", "main")
    assert (undone(bob), bob.git("status", "--short")) == (None, "")
