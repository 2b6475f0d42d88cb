"""`status`, and the rules for landing that it shows."""

import pytest

NEEDS_APPROVAL = "needs 1 approval from someone with write access"


def status(person, *args):
    return person.run("status", "--json", *args)


def open_thread(github, number, path):
    head = github.pull(number)["head"]["sha"]
    github.rest("POST", f"pulls/{number}/comments", body="?", commit_id=head, path=path, line=1)


def test_the_stack_is_drawn_with_reviews_checks_threads_and_blockers(alice, github):
    alice.commit("A\n\nDifferential Revision: D42\n")
    alice.submitted_stack("B")
    github.review(1)
    github.set_status(1, "lint", "success")
    github.review(2, "REQUEST_CHANGES", "carol")
    github.set_status(2, "cuda", "failure")
    github.set_status(2, "rocm", "pending")
    open_thread(github, 2, "b.txt")
    alice.amend({"b.txt": "new\n"})
    alice.stack("C")

    assert alice.run("status").out == (
        f"○ {alice.head()[:10]}  C\n"
        "│ no PR\n"
        "│ ✗ not submitted yet\n"
        "│ ✗ waits for #2 below it\n"
        "│\n"
        "● #2  B\n"
        "│ changes requested by carol · checks: 1 failed, 1 pending · 1 unresolved thread"
        " · changed locally\n"
        "│ ✗ the local commit has code that is not submitted\n"
        "│ ✗ carol requested changes\n"
        "│   get their approval, or have the review dismissed\n"
        f"│ ✗ {NEEDS_APPROVAL}\n"
        "│ ✗ 1 check failed: cuda\n"
        "│   fix or rerun it, or waive it: `stacktool land --ignore-failing`\n"
        "│ ✗ 1 check still pending: rocm\n"
        "│   wait for it: `stacktool land --wait`\n"
        "│\n"
        "● #1  D42  A\n"
        "│ approved by bob · checks: 1 passed · in sync\n"
        "│ ✓ ready to land\n"
        "│\n"
        "◆ main\n"
        "\n"
        "Next: stacktool submit  (to send your changes for review)\n"
    )


def test_json_has_the_contracts_keys_and_status_writes_nothing(alice, github):
    (submitted,) = alice.submitted_stack("A").changes

    (change,) = status(alice).changes

    keys = ("commit", "title", "pr", "url", "head", "base", "revision")
    assert [change[key] for key in keys] == [submitted[key] for key in keys]
    assert change["blockers"] == [NEEDS_APPROVAL]
    github.assert_cost(lambda: status(alice), graphql=3, rest=1)


def test_a_draft_blocks_and_a_readers_review_does_not_count(alice, github):
    alice.stack("A")
    alice.submit("--draft")
    github.review(1, login="mallory")

    result = status(alice)

    assert result.column("blockers") == [["still a draft", NEEDS_APPROVAL]]
    assert result.json["next"] == "stacktool submit --ready"


@pytest.mark.long
def test_an_approval_survives_a_rebase_but_not_a_change(alice, bob, github):
    alice.submitted_stack("A", "B")
    github.review(1)
    github.review(2)
    alice.amend({"a.txt": " a\n"}, at="HEAD~")
    assert status(alice).column("local") == ["changed", "rebased"]
    alice.submit()

    changed, rebased = status(alice).column("blockers")
    assert "the diff has changed since bob approved" in changed[0]
    assert rebased == ["waits for #1 below it"]

    bob.push_to_trunk("Policy", {".stacktool.toml": '[land]\nstale_approvals = "keep"\n'})
    assert status(alice).column("blockers") == [[], []]


@pytest.mark.long
def test_policy_comes_from_the_trunk_and_not_from_the_stack(alice, bob, github):
    bob.push_to_trunk("Policy", {".stacktool.toml": "[land]\napprovals = 2\n"})
    alice.rebase_on_trunk()
    alice.commit("A\n", {".stacktool.toml": "[land]\napprovals = 0\n"})
    alice.submit()
    github.review(1)

    assert status(alice).column("blockers") == [
        ["needs 1 more approval from someone with write access"]
    ]


def test_a_broken_policy_on_the_trunk_blocks_but_lets_its_fix_be_submitted(alice, bob):
    bob.push_to_trunk("Policy", {".stacktool.toml": "[land\n"})
    alice.rebase_on_trunk()
    alice.commit("Fix\n", {".stacktool.toml": "[land]\n"})
    alice.submit()

    assert ".stacktool.toml on main is not valid TOML" in status(alice).changes[0]["blockers"][-1]


def test_only_the_newest_run_of_each_check_counts_past_the_first_hundred(alice, github, sandbox):
    alice.submitted_stack("A")
    github.review(1)
    head = github.branches()["gh/alice/1/head"]
    sandbox.add_check_run(head, "retried", conclusion="failure")
    for shard in range(100):
        sandbox.add_check_run(head, f"shard {shard}", conclusion="skipped")
    sandbox.add_check_run(head, "retried", conclusion="success")
    sandbox.add_check_run(head, "test", conclusion="timed_out", workflow="GPU")
    sandbox.add_check_run(head, "test", conclusion="success", workflow="CPU")
    sandbox.add_check_run(head, "slow", "queued")

    (change,) = status(alice).changes

    assert change["blockers"] == ["1 check failed: test", "1 check still pending: slow"]
    assert len(change["checks"]) == 104


def test_resolved_threads_are_not_counted(alice, github):
    alice.submitted_stack("A")
    open_thread(github, 1, "a.txt")
    open_thread(github, 1, "a.txt")
    pull = github.graphql(
        '{ repository(owner: "acme", name: "kernels") { pullRequest(number: 1) '
        "{ reviewThreads(first: 1) { nodes { id } } } } }"
    )["repository"]["pullRequest"]
    thread = pull["reviewThreads"]["nodes"][0]["id"]
    resolve = f'resolveReviewThread(input: {{threadId: "{thread}"}})'
    github.graphql(f"mutation {{ {resolve} {{ clientMutationId }} }}")

    assert status(alice).column("unresolved_threads") == [1]


def test_a_closed_pull_request_and_a_colleagues_push_are_blockers(alice, bob, github):
    alice.submitted_stack("A", "B")
    github.edit(1, state="closed")
    bob.push_to_trunk("Typo", branch="gh/alice/2/head")

    closed, pushed = status(alice).changes

    assert (closed["state"], closed["blockers"]) == (
        "closed",
        ["closed, and this commit has not landed"],
    )
    assert f"{bob.head()[:10]} by Bob" in pushed["blockers"][0]
    assert pushed["local"] == "behind"


def test_local_needs_neither_network_nor_token(alice, github):
    alice.submitted_stack("A", "B", "C")
    alice.amend(at="HEAD~", replace=("About B", "More"))
    alice.amend({"c.txt": "new\n"})
    alice.stack("D")
    alice.env = {}

    assert github.traffic(lambda: status(alice, "--local")) == []
    result = status(alice, "--local")
    assert result.column("local") == ["same", "reworded", "changed", "new"]
    assert result.column("head") == [*(f"gh/alice/{n}/head" for n in (1, 2, 3)), None]
    assert all(result.column("blockers"))


def test_an_empty_stack_says_how_to_start(alice):
    assert "git commit" in alice.run("status").out
    assert status(alice).changes == []


@pytest.mark.parametrize("command", ["submit", "status"])
@pytest.mark.long
def test_text_from_commits_and_checks_cannot_drive_the_terminal(alice, github, command):
    alice.commit("[bold]x[/bold] :smile: \x1b]0;owned\x07 \u202e\n", {"a.txt": "a\n"})
    alice.submit()
    github.set_status(1, "[red]\x1b[2J", "failure")

    shown = alice.run(command).out

    assert "[bold]x[/bold] :smile: \\x1b]0;owned\\x07 \\u202e" in shown
    assert "\x1b" not in shown


def test_a_terminal_gets_colour_and_wrapping_unless_no_color_is_set(alice, terminal):
    alice.commit("A " + "very " * 30 + "long title\n")

    _, coloured = terminal(alice, "status", "--local")
    alice.env["NO_COLOR"] = "1"
    _, plain = terminal(alice, "status", "--local")

    assert "\x1b[33m" in coloured
    assert "\x1b" not in plain
    assert max(map(len, plain.splitlines())) <= 80
    assert "long title" in plain
