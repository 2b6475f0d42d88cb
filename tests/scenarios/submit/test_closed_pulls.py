"""Commits whose pull requests are closed or landed; `close` and `unlink`."""

import pytest

from tests.support.faults import WRITE, failing


def land_by_squashing(bob, number, files):
    """As a merge bot does: one new commit on the trunk, the PR closed, its branches deleted."""
    bob.push_to_trunk(f"Landed (#{number})\n", files)
    bob.github.edit(number, state="closed")
    bob.git("push", "origin", *(f":gh/alice/{number}/{kind}" for kind in ("base", "head", "orig")))


def test_a_closed_pull_request_is_explained_and_can_be_reopened(alice, github):
    alice.submitted_stack("A")
    github.edit(1, state="closed")
    alice.amend({"a.txt": "new\n"})

    said = alice.refused("submit")

    assert "#1 was closed without landing" in said
    assert all(way in said for way in ("submit --reopen", "stacktool unlink", "git rebase -i"))
    assert alice.run("submit", "--reopen", "--dry-run", "--json").json["plan"][0] == "reopen #1"
    assert alice.submit("--reopen").column("action") == ["updated"]


def test_a_reused_branch_number_is_not_mistaken_for_the_closed_pull_request(alice, github):
    alice.submitted_stack("A")
    alice.git("push", "origin", ":gh/alice/1/base", ":gh/alice/1/head", ":gh/alice/1/orig")
    alice.git("switch", "--create", "other", "origin/main")
    assert alice.submitted_stack("B").column("head") == ["gh/alice/1/head"]
    alice.git("switch", "topic")

    said = alice.refused("submit", "--reopen", "--force")

    assert "its branches are gone or have moved" in said
    assert github.files(2) == ["b.txt"]


@pytest.mark.long
def test_a_landed_commit_is_skipped_and_those_above_go_on(alice, bob, github):
    alice.submitted_stack("A", "B")
    land_by_squashing(bob, 1, {"a.txt": "a\n"})
    bob.push_to_trunk("Later", {"a.txt": "edited since\n"})
    alice.amend({"b.txt": "new\n"})

    result = alice.submit()

    assert result.column("action") == ["skipped", "updated"]
    assert "#1 is on main already" in result.err
    assert github.listed(2) == ["__->__ #2"]
    assert "Next: stacktool rebase" in alice.run("status").out


def test_a_commit_amended_after_it_landed_is_refused(alice, bob):
    alice.submitted_stack("A")
    land_by_squashing(bob, 1, {"a.txt": "a\n"})
    alice.amend({"a.txt": "too late\n"})

    assert "#1 landed on main as" in alice.refused("submit")


def test_a_change_that_is_on_the_trunk_is_not_uploaded_again(alice, bob, github):
    alice.stack("A", "B")
    bob.push_to_trunk("The same", {"a.txt": "a\n"})

    assert alice.submit().column("reason") == ["already landed", None]
    assert len(github.pulls()) == 1


@pytest.mark.long
def test_a_change_that_was_reverted_on_the_trunk_is_uploaded(alice, bob):
    alice.stack("A")
    bob.push_to_trunk("The same", {"a.txt": "a\n"})
    bob.git("revert", "--no-edit", "HEAD")
    bob.git("push", "origin", "HEAD:main")

    assert alice.submit().column("action") == ["created"]


def test_a_pull_request_merged_into_its_own_base_has_not_landed(alice, github):
    alice.submitted_stack("A")
    alice.git("push", "origin", "origin/gh/alice/1/head:refs/heads/gh/alice/1/base")

    assert "#1 was merged into gh/alice/1/base, but" in alice.refused("submit")


def submit_d42_above_another(alice):
    alice.stack("A")
    alice.commit("B\n\nDifferential Revision: D42\n")
    return alice.submit().changes[1]


@pytest.mark.parametrize("target", ["2", "#2", "{url}", "{url}/files", "HEAD", "{commit}", "D42"])
def test_close_takes_any_target(alice, github, target):
    change = alice.set_up(submit_d42_above_another)

    result = alice.run("close", target.format(**change), "--json")

    assert (result.column("pr"), result.column("action")) == ([2], ["closed"])
    assert [pull["state"] for pull in github.pulls()] == ["open", "closed"]


def test_closing_twice_or_in_a_dry_run_writes_nothing(alice, github):
    alice.submitted_stack("A")

    assert github.writes_by(lambda: alice.run("close", "1", "--dry-run")) == []
    assert github.writes_by(lambda: alice.run("close", "1")) == [("graphql", 1)]
    assert github.writes_by(lambda: alice.run("close", "1")) == []
    assert "already closed" in alice.run("close", "1").out


def test_a_close_whose_answer_is_lost_is_read_back(alice, github, sandbox):
    alice.submitted_stack("A")

    with failing(sandbox, WRITE, "after", "drop"):
        assert github.writes_by(lambda: alice.run("close", "1")) == [("graphql", 1)]


@pytest.mark.parametrize(
    ("target", "words"),
    [
        ("99", "has no pull request #99"),
        ("D5", "not in the current stack"),
        ("HEAD", "has no pull request"),
        ("what", "not a PR, a revision or a commit"),
        ("https://{host}/acme/other/pull/1", "is not in acme/kernels"),
        ("https://elsewhere.invalid/acme/kernels/pull/1", "is not in acme/kernels"),
    ],
)
def test_close_refuses_a_bad_target(alice, sandbox, target, words):
    alice.submitted_stack("A")
    alice.stack("B")

    assert words in alice.refused("close", target.format(host=sandbox.host), expect=2)


@pytest.mark.long
def test_unlink_restores_the_messages_offline_and_the_next_submit_opens_new_ones(alice, github):
    alice.submitted_stack("A", "B")
    head = alice.head()

    alice.run("unlink", "--dry-run")
    assert alice.head() == head
    assert github.traffic(lambda: alice.run("unlink")) == []

    assert (alice.message("HEAD~"), alice.message()) == ("A\n\nAbout A.\n", "B\n\nAbout B.\n")
    assert alice.submit().column("pr") == [3, 4]
    assert len(github.pulls("open")) == 4


def test_unlink_takes_single_targets(alice):
    alice.submitted_stack("A", "B", "C")

    result = alice.run("unlink", "HEAD~2", "#3", "--json")

    assert result.column("action") == ["unlinked", "unlinked"]
    assert "stacktool close 3" in result.err
    assert alice.submit().column("pr") == [4, 2, 5]


@pytest.mark.long
def test_a_closed_change_of_mode_has_not_landed(alice, bob, github):
    bob.push_to_trunk("Script", {"run": "x\n"})
    alice.rebase_on_trunk()
    (alice.path / "run").chmod(0o755)
    alice.git("commit", "--all", "--message", "Executable")
    alice.submit()
    github.edit(1, state="closed")
    bob.push_to_trunk("Newer")
    assert alice.run("status", "--json").json["next"] == "stacktool submit --reopen"

    alice.git("push", "origin", ":gh/alice/1/head")
    assert alice.run("status", "--json").json["next"] == "stacktool unlink 1"
