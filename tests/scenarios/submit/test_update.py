"""Editing the stack, and submitting again."""

import pytest

from tests.support.faults import PUSH, failing
from tests.support.promises import (
    assert_branches_only_moved_forward,
    assert_lists_are_complete,
    assert_nothing_is_stray,
)


@pytest.fixture(autouse=True)
def branches_only_move_forward(github):
    yield
    assert_branches_only_moved_forward(github)


def test_amending_the_middle_updates_it_and_what_is_above(alice, github):
    alice.submitted_stack("A", "B", "C")
    alice.amend({"b.txt": "new\n"}, at="HEAD~")

    result = alice.submit("-m", "Address review")

    assert result.column("action") == ["unchanged", "updated", "updated"]
    assert github.git("log", "-1", "--format=%s", "gh/alice/2/head") == "Address review"
    assert len(github.git("log", "-1", "--format=%P", "gh/alice/2/head").split()) == 1
    assert len(github.git("log", "-1", "--format=%P", "gh/alice/3/head").split()) == 2


def test_rewording_moves_only_orig(alice, github):
    alice.submitted_stack("A", "B")
    before = github.branches()
    alice.amend(at="HEAD~", replace=("About A", "More on A"))

    assert alice.submit().column("action") == ["updated", "unchanged"]

    moved = {name for name, tip in github.branches().items() if before[name] != tip}
    assert moved == {"gh/alice/1/orig", "gh/alice/2/orig"}


def test_after_a_rebase_no_pull_request_ever_shows_the_trunks_files(alice, bob, sandbox):
    alice.submitted_stack("A", "B")
    bob.push_to_trunk("Owned", {"owned/core.c": "x\n"})
    alice.git("fetch")
    alice.git("rebase", "--onto", "origin/main", "HEAD~")

    alice.submit()

    assert sandbox.shown_files(2) == [{"b.txt"}]
    assert alice.github.git("merge-base", "main", "gh/alice/2/base") == bob.head()


@pytest.mark.long
def test_reordering_never_marks_a_pull_request_merged(alice, github, sandbox):
    alice.submitted_stack("A", "B", "C", "D")

    for _ in range(10):
        alice.rebase_interactively("pick 0", "pick 2", "pick 1", "pick 3")
        alice.submit()
    alice.rebase_interactively("pick 1", "pick 2", "pick 3", "pick 0")
    result = alice.submit()

    assert result.column("pr") == [2, 3, 4, 1]
    assert [sandbox.shown_files(n) for n in (1, 2, 3, 4)] == [[{f"{x}.txt"}] for x in "abcd"]
    assert_nothing_is_stray(github, result.changes)
    assert_lists_are_complete(github, result.changes)


@pytest.mark.parametrize("dropped", [0, 1, 2])
@pytest.mark.long
def test_a_dropped_commit_is_reported_with_the_command_that_closes_it(alice, github, dropped):
    alice.submitted_stack("A", "B", "C")
    alice.rebase_interactively(*(f"pick {place}" for place in range(3) if place != dropped))

    result = alice.submit()

    assert f"`stacktool close {dropped + 1}`" in result.err
    assert [pull["pr"] for pull in result.json["dropped"]] == [dropped + 1]
    assert github.pull(dropped + 1)["state"] == "open"
    assert_lists_are_complete(github, result.changes)


def test_a_drop_is_reported_from_a_fresh_clone_too(alice, bob):
    alice.submitted_stack("A", "B", "C")
    bob.check_out("gh/alice/3/orig")
    bob.rebase_interactively("pick 0", "pick 2")

    assert "`stacktool close 2`" in bob.submit().err


def test_dropping_the_only_commit_is_reported(alice):
    alice.submitted_stack("A")
    alice.git("reset", "--hard", "origin/main")

    assert "`stacktool close 1`" in alice.submit().err


@pytest.mark.parametrize("verb", ["squash", "fixup"])
def test_a_squash_keeps_the_lower_pull_request_and_reports_the_upper(alice, github, verb):
    alice.submitted_stack("A", "B", "C")
    alice.rebase_interactively("pick 0", f"{verb} 1", "pick 2")

    result = alice.submit()

    assert result.column("pr") == [1, 3]
    assert github.files(1) == ["a.txt", "b.txt"]
    assert "`stacktool close 2`" in result.err
    assert alice.message("HEAD~").count("Pull-Request:") == 1
    assert alice.trailers("HEAD~")["Pull-Request"].endswith("/1")
    assert "ghstack-source-id" not in github.body(1)
    assert ("About B." in github.body(1)) == (verb == "squash")


@pytest.mark.long
def test_after_a_split_one_half_keeps_the_pull_request(alice, github):
    alice.commit("Both\n", {"a.txt": "a\n", "b.txt": "b\n"})
    alice.submit()
    message = alice.message()
    alice.git("reset", "HEAD~")
    alice.commit(message.replace("Both", "Preparation"), {"a.txt": "a\n"})
    alice.commit(message, {"b.txt": "b\n"})

    result = alice.submit()

    assert result.column("pr") == [2, 1]
    assert "had a copy of the link to #1" in result.err
    assert alice.message("HEAD~").count("Pull-Request:") == 1
    assert_nothing_is_stray(github, result.changes)


@pytest.mark.parametrize("order", [("pick 0", "pick 1"), ("pick 1", "pick 0")])
@pytest.mark.long
def test_a_copied_message_never_takes_the_pull_request(alice, github, order):
    alice.submitted_stack("A")
    alice.commit(alice.message(), {"other.txt": "x\n"})
    alice.rebase_interactively(*order)

    alice.submit()

    assert (github.files(1), github.files(2)) == (["a.txt"], ["other.txt"])


@pytest.mark.parametrize(
    "quoting",
    [
        "Unrelated\n\nSee Pull-Request: {url}\n",
        "Unrelated\n\n> Pull-Request: {url}\n",
        "Unrelated\n\nAs in\nPull Request resolved: {url}\n\nand so on.\n",
        "Unrelated\n\nPull-Request: {url}\n",
        'Revert "A"\n\nThis reverts commit {commit}.\n\n{message}',
        "Unrelated\n\nghstack-source-id: abc\nPull-Request: https://{host}/acme/other/pull/1\n",
    ],
)
@pytest.mark.long
def test_a_quoted_link_never_takes_over_a_pull_request(alice, github, sandbox, quoting):
    (first,) = alice.submitted_stack("A").changes
    message = quoting.format(**first, message=alice.message(), host=sandbox.host)
    alice.git("switch", "--create", "other", "origin/main")
    alice.commit(message, {"other.txt": "x\n"})

    assert alice.submit().column("pr") == [2]
    alice.amend({"other.txt": "y\n"})
    assert alice.submit().column("pr") == [2]

    assert alice.run("status", "--local", "--json").column("pr") == [2]
    assert alice.message().startswith(message)
    assert github.files(1) == ["a.txt"]


@pytest.mark.parametrize(
    "spelling",
    [
        "Pull-Request-resolved: {url}",
        "Pull Request resolved: {url}",
        "gh-metadata: acme kernels 1 gh/alice/1/head",
    ],
)
@pytest.mark.long
def test_older_spellings_of_the_link_are_read_and_kept(alice, spelling):
    (change,) = alice.submitted_stack("A").changes
    link = spelling.format(**change)
    message = f"A\n\nAbout A.\n\nghstack-source-id: {alice.head('HEAD^{tree}')}\n{link}\n"
    alice.commit(message, {"a.txt": "new\n"}, "--amend")

    assert alice.submit().column("pr") == [1]
    assert link in alice.message()


def test_a_commit_amended_to_nothing_leaves_its_pull_request_alone(alice, github):
    alice.submitted_stack("A")
    before = github.branches()
    alice.git("rm", "a.txt")
    alice.amend()

    assert "`stacktool close 1`" in alice.submit().err
    assert github.branches() == before


@pytest.mark.long
def test_a_colleagues_submit_keeps_the_author_and_the_branches(alice, bob, github):
    alice.commit("A\n", None, "--date=2001-02-03T04:05:06+0930")
    alice.submit()
    bob.check_out("gh/alice/1/orig")
    bob.amend({"a.txt": "by bob\n"})

    assert bob.submit().column("head") == ["gh/alice/1/head"]
    people = github.git("log", "-1", "--format=%an %ae %aI %cn", "gh/alice/1/orig")
    assert people == "Alice alice@example.com 2001-02-03T04:05:06+09:30 Bob"


def test_no_skip_pushes_a_new_head_for_an_unchanged_commit(alice, github):
    alice.submitted_stack("A")
    before = github.branches()["gh/alice/1/head"]

    assert alice.submit("--no-skip").column("action") == ["updated"]
    assert github.git("rev-parse", "gh/alice/1/head^") == before


@pytest.mark.long
def test_only_changed_spares_pull_requests_that_were_merely_rebased(alice, bob, github):
    lines = "".join(f"line {number}\n" for number in range(30))
    bob.push_to_trunk("Code", {"code.py": lines})
    alice.rebase_on_trunk()
    alice.commit("A\n", {"code.py": lines + "added\n"})
    alice.submitted_stack("B", "C", "D")
    bob.push_to_trunk("Shift", {"code.py": "first\n" + lines})
    alice.rebase_on_trunk()
    alice.amend({"b.txt": "  b\n"}, at="HEAD~2")
    alice.amend(replace=("About D", "More on D"))
    before = github.branches()

    result = alice.submit("--only-changed")

    assert result.column("action") == ["skipped", "updated", "skipped", "updated"]
    assert {n.split("/")[2] for n, tip in github.branches().items() if before[n] != tip} == {
        "2",
        "4",
    }
    assert github.writes_by(lambda: alice.submit("--only-changed")) == []
    assert alice.submit().column("action") == ["updated", "unchanged", "updated", "unchanged"]


@pytest.mark.long
def test_only_changed_sees_a_changed_binary(alice):
    alice.stack("A")
    alice.commit("B\n", {"b.bin": b"\0one"})
    alice.submit()
    alice.amend({"a.txt": "new\n"}, at="HEAD~")
    alice.amend({"b.bin": b"\0two"})

    assert alice.submit("--only-changed").column("action") == ["updated", "updated"]


@pytest.mark.long
def test_the_same_edit_in_another_place_is_no_mere_rebase(alice, bob):
    twins = "x\na\nb\nc\n{}\nd\ne\nf\n" * 2
    bob.push_to_trunk("Code", {"code": twins.format("old", "old")})
    alice.rebase_on_trunk()
    alice.commit("A\n", {"code": twins.format("new", "old")})
    alice.submit()
    alice.amend({"code": twins.format("old", "new")})

    assert alice.submit("--only-changed").column("action") == ["updated"]


@pytest.mark.long
def test_a_sibling_branchs_pull_request_is_not_called_dropped(alice):
    alice.submitted_stack("A", "B")
    alice.git("switch", "--create", "sibling", "HEAD~")
    assert alice.submitted_stack("C").err == ""

    alice.git("switch", "topic")
    assert alice.submit().err == ""


def test_no_skip_pushes_once_even_if_the_answer_is_lost(alice, github, sandbox):
    alice.submitted_stack("A")

    with failing(sandbox, PUSH, "after", "drop"):
        assert github.writes_by(lambda: alice.run("submit", "--no-skip")) == [("push", 1)]
