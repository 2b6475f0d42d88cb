"""Every kind of request that stacktool sends agrees with GitHub's own descriptions."""

import re
from contextlib import ExitStack
from pathlib import Path

import pytest

import stacktool.github
from tests.support.landing import EventfulClock, ordinary_pull, set_policy
from tests.support.rest_client import CALLS, Client


def test_every_document_and_rest_request_is_valid(
    alice, bot, clone_as, github, sandbox, traffic_problems
):
    alice.commit("A\n\nFirst.\n\nSecond.\n")
    alice.stack("B")
    sandbox.fail_request(4, "after", "drop")
    alice.submit("--draft", "--reviewer", "bob,acme/gpu", "--label", "perf")
    alice.submit("--ready")
    alice.run("auth")
    alice.run("close", "2")
    alice.submit("--reopen")
    github.edit_body(1, "First.", "Web.")
    alice.amend(at="HEAD~", replace=("A\n\nFirst.", "Title\n\nLocal."))
    alice.submit()
    github.review(1)
    for shard in range(101):
        sandbox.add_check_run(github.pull(1)["head"]["sha"], f"shard {shard}", conclusion="success")
    alice.run("status")
    github.rest("POST", "issues/2/comments", body="@bob has imported this pull request: D5")
    for command in ("show D5", "revisions", "link --remove D5"):
        alice.run(*command.split())
    sandbox.rename("acme/renamed")
    carol = clone_as("carol")
    carol.check_out("gh/alice/2/orig")
    for command in ("sync", "inbox", "list", "log 2", "review 2 --approve", "doctor"):
        carol.run(*command.split())
    sandbox.add_ruleset("main", approvals=1, merge_queue=True)
    sandbox.set_squash_message("PR_BODY")
    sandbox.allow_auto_merge()
    carol.git("switch", "--detach", "origin/main")
    carol.git("push", "origin", "HEAD:refs/heads/release")
    sandbox.add_ruleset("release", approvals=1, dismiss_stale=True)
    carol.git("switch", "--create", "feature")
    carol.commit("C\n")
    carol.git("push", "origin", "feature")
    pull = carol.github.rest("POST", "pulls", "carol", head="feature", base="release", title="C")
    carol.run("land", pull["number"], "--auto")
    carol.commit("D\n")
    carol.run("submit", "--single", "--reviewer", "bob")
    sandbox.offer_async_merge(False)
    sandbox.hold_merge_queue()
    carol.run("land", 1, "--timeout", 0.1, expect=5)
    bot.say(1, "@stackbot cancel")
    sandbox.hold_merge_queue(False)
    carol.run("land", 1)
    carol.run("prune")

    assert traffic_problems(sandbox) == []

    sent = " ".join(document.query for document in sandbox.graphql_documents)
    source = "".join(p.read_text() for p in Path(stacktool.github.__file__).parent.glob("*.py"))
    mutations = set(re.findall(r'"([a-z]+PullRequest(?!s)\w*)"', source))
    reads = [
        "refs(",
        "search(",
        "addComment(",
        "timelineItems(",
        "pullRequests(",
        "on Commit { message",
        "maybe_0",
        'after: "',
        "query { viewer",
    ]
    assert len(mutations) == 10
    assert [kind for kind in [*mutations, *reads] if kind not in sent] == []
    ours = [e for e in sandbox.rest_exchanges if "stacktool" in str(e.headers)]
    routes = {re.sub("/[0-9a-f]{40}$", "", e.path).rpartition("/")[2] for e in ours}
    assert routes >= {"labels", "permission", "requested_reviewers", "main", "statuses"}
    assert all("2022-11-28" in str(exchange.headers) for exchange in ours)


@pytest.mark.parametrize("is_async", [True, False], ids=["async", "old route"])
def test_merging_and_reverting_are_valid(alice, bob, github, sandbox, traffic_problems, is_async):
    set_policy(alice, '[[land.rules]]\napprovers = ["acme/gpu"]\n')
    alice.stack("A")
    github.review(ordinary_pull(alice, "feature", "Feature"))
    github.set_status(1, "cuda", "success")
    bob.push_to_trunk("Newer")
    sandbox.protect("main", required_checks=["cuda"], strict=True)
    sandbox.offer_async_merge(is_async)
    bob.clock = EventfulClock(*[lambda: github.set_status(1, "cuda", "success")] * 5)
    bob.run("land", 1)
    sandbox.unprotect("main")
    for flag in ("--submit", "--land"):
        bob.run("revert", 1, "-m", "Hangs", flag)

    assert traffic_problems(sandbox) == []
    paths = " ".join(exchange.path for exchange in sandbox.rest_exchanges)
    wanted = ["/update-branch", "/memberships/bob", "/labels/revert-proposed", "/merge-async"]
    assert [path for path in wanted if path not in paths] == []


def test_the_requests_that_pygithub_builds_are_valid(sandbox, traffic_problems):
    with ExitStack() as closer:
        client = Client(sandbox, closer)
        for call in CALLS.values():
            call(client)
        actions, run = client.github.actions, client.dispatch()
        assert actions.find_run(client.labs, run)
        assert actions.runs(client.labs, "gpu.yml", "workflow_dispatch", branch="main", since=1)
        assert actions.artifacts(client.labs, run) == []
        assert actions.cancel(client.labs, run)
        assert client.app.repositories(sandbox.app().installation_id, client.progress)

    assert traffic_problems(sandbox) == []
