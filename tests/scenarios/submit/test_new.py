"""Opening pull requests."""

import re

import pytest

from tests.support.promises import assert_lists_are_complete, assert_nothing_is_stray


def test_each_commit_becomes_a_pull_request(alice, github, sandbox):
    alice.stack("A", "B", "C")

    result = alice.submit()

    assert result.changes[1] == {
        "commit": alice.head("HEAD~"),
        "title": "B",
        "pr": 2,
        "url": f"https://{sandbox.host}/acme/kernels/pull/2",
        "head": "gh/alice/2/head",
        "base": "gh/alice/2/base",
        "revision": None,
        "action": "created",
        "reason": None,
    }
    assert [github.files(number) for number in (1, 2, 3)] == [["a.txt"], ["b.txt"], ["c.txt"]]
    assert re.fullmatch(
        r"Stack from stacktool \(oldest at bottom\):\n\* #3\n\* __->__ #2\n\* #1\n\n"
        r"<!-- stacktool v1 .* -->\n\nAbout B\.\n",
        github.body(2),
    )
    assert_nothing_is_stray(github, result.changes)


def test_the_commit_carries_valid_trailers_and_its_head_repeats_the_id(alice, github):
    (change,) = alice.submitted_stack("A").changes

    trailers = alice.trailers()
    assert list(trailers) == ["ghstack-source-id", "Pull-Request", "Stacktool-Change"]
    assert trailers["ghstack-source-id"] == alice.head("HEAD^{tree}")
    assert trailers["Pull-Request"] == change["url"]
    for branch in (change["head"], change["base"]):
        message = github.git("log", "-1", "--format=%B", branch)
        assert "[ghstack-poisoned]" in message
        assert re.search(r"id=\w+", trailers["Stacktool-Change"])[0] in message


def test_a_commit_added_on_top_moves_only_its_own_branches(alice, github):
    alice.submitted_stack("A", "B", "C")
    before = github.branches()
    alice.stack("D")

    result = alice.submit()

    assert result.column("action") == ["unchanged", "unchanged", "unchanged", "created"]
    assert before.items() < github.branches().items()
    assert_lists_are_complete(github, result.changes)


def test_results_go_to_stdout_top_first(alice, sandbox):
    alice.submitted_stack("A")
    alice.stack("B")

    result = alice.run("submit")

    url = f"https://{sandbox.host}/acme/kernels/pull/2"
    assert result.out == f"created   #2  B\n              {url}\nunchanged #1  A\n"
    assert result.err == ""


def test_short_prints_only_urls_bottom_first(alice, github):
    alice.stack("A", "B")

    assert alice.run("submit", "--short").out.split() == [p["html_url"] for p in github.pulls()]


def test_drafts_are_opened_and_later_marked_ready(alice, github):
    alice.stack("A", "B")

    alice.submit("--draft")
    assert [pull["draft"] for pull in github.pulls()] == [True, True]

    assert alice.submit("--ready", "HEAD~").column("action") == ["updated", "skipped"]
    assert [pull["draft"] for pull in github.pulls()] == [False, True]


def test_where_drafts_are_unavailable_a_plain_rerun_finishes(alice, github, sandbox):
    sandbox.allow_drafts(False)
    alice.stack("A")

    assert "without --draft" in alice.run("submit", "--draft", expect=5).err

    assert_nothing_is_stray(github, alice.submit().changes)


def test_reviewers_and_labels_go_on_new_pull_requests_only(alice, github):
    alice.submitted_stack("A")
    alice.stack("B")

    alice.submit("--reviewer", "@bob,acme/gpu", "--reviewer", "Alice", "--label", "perf, module: x")

    old, new = github.pulls()
    assert [user["login"] for user in new["requested_reviewers"]] == ["bob"]
    assert [team["slug"] for team in new["requested_teams"]] == ["gpu"]
    assert {label["name"] for label in new["labels"]} == {"perf", "module: x"}
    assert old["requested_reviewers"] == old["labels"] == []
    assert "apply to new PRs" in alice.submit("--label", "late").err


def test_an_unknown_reviewer_is_a_warning_and_the_others_are_asked(alice, github):
    alice.stack("A")

    result = alice.submit("--reviewer", "nobody,bob")

    assert "nobody could not be asked to review #1" in result.err
    assert [user["login"] for user in github.pull(1)["requested_reviewers"]] == ["bob"]


@pytest.mark.long
def test_hidden_teams_and_nameless_reviewers_are_left_alone(alice, github, sandbox):
    alice.stack("A")
    alice.submit("--reviewer", "acme/gpu")
    sandbox.add_user("dora")
    github.review(1, login="dora")
    sandbox.delete_user("dora")
    sandbox.hide_teams()
    alice.amend({"a.txt": "new\n"})

    assert alice.submit().column("action") == ["updated"]
    assert alice.run("status", "--json").column("pr") == [1]
    assert [team["slug"] for team in github.pull(1)["requested_teams"]] == ["gpu"]


@pytest.mark.parametrize("path", [".github/PULL_REQUEST_TEMPLATE.md", "pull_request_template.md"])
@pytest.mark.long
def test_the_template_stands_in_for_a_missing_body(alice, bob, github, path):
    bob.push_to_trunk("Template", {path: "\ufeff## Why\r\n\r\n## Test plan\r\n"})
    alice.rebase_on_trunk()
    alice.commit("A\n")
    alice.stack("B")

    alice.submit()

    assert github.body(1).endswith("\n\n## Why\n\n## Test plan\n")
    assert "## Why" not in github.body(2)
    assert alice.run("sync", "--json").column("action") == ["unchanged", "unchanged"]
    assert github.writes_by(alice.submit) == []

    alice.amend(at="HEAD~", replace=("A\n", "A\n\nNow with words.\n"))
    assert alice.submit().err == ""
    assert github.body(1).endswith("-->\n\nNow with words.\n")


def test_a_login_with_capitals_is_accepted(clone_as, sandbox):
    sandbox.add_user("Dora-X")
    dora = clone_as("dora-x")

    assert dora.submitted_stack("A").column("head") == ["gh/Dora-X/1/head"]


def test_numbers_go_past_taken_ones_and_odd_branches_are_ignored(alice):
    names = ["7/base", "junk/head", "x", "09/head"]
    alice.git("push", "origin", *(f"HEAD:refs/heads/gh/alice/{name}" for name in names))

    assert alice.submitted_stack("A").column("head") == ["gh/alice/8/head"]


def test_taken_numbers_are_read_past_the_first_page(alice, github):
    main = github.git("rev-parse", "main")
    refspecs = (f"{main}:refs/heads/gh/alice/{n}/orig" for n in [*range(1, 120), 999])
    alice.git("push", "origin", *refspecs)

    assert alice.submitted_stack("A").column("head") == ["gh/alice/1000/head"]


def test_an_empty_commit_is_kept_and_gets_no_pull_request(alice, github):
    alice.stack("A")
    alice.commit("Placeholder\n", {})
    alice.stack("B")

    result = alice.submit()
    alice.amend(at="HEAD~", replace=("Placeholder", "Reworded"))
    alice.submit()

    assert result.column("action") == ["created", "skipped", "created"]
    assert "is empty" in result.err
    assert alice.message("HEAD~") == "Reworded\n"
    assert len(github.pulls()) == 2


def test_a_dry_run_prints_the_plan_and_changes_nothing(alice, github):
    alice.submitted_stack("A")
    alice.amend({"a.txt": "new\n"})
    alice.stack("B")
    alice.install_hook("pre-push", "exit 1")
    refs, outcomes = alice.git("for-each-ref"), []

    writes = github.writes_by(lambda: outcomes.append(alice.run("submit", "--dry-run")))

    assert (writes, alice.git("for-each-ref")) == ([], refs)
    assert "push gh/alice/1/head, gh/alice/1/orig" in outcomes[0].out
    assert "open a PR from gh/alice/2/head: B" in outcomes[0].out
    planned = alice.run("submit", "--dry-run", "--json")
    assert (planned.column("action"), planned.column("pr")) == (["updated", "created"], [1, None])


def test_a_dry_run_names_the_reviewers_and_labels_of_new_pulls(alice):
    alice.stack("A")
    alice.git("config", "stacktool.label", "gpu")

    planned = alice.run("submit", "--dry-run", "--json", "--reviewer", "bob,alice")

    assert planned.json["plan"][-2:] == ["ask bob to review the new PRs", "label the new PRs gpu"]
