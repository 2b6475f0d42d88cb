"""Every kind of request that stacktool sends agrees with GitHub's own descriptions."""

import re
from pathlib import Path

import stacktool.github


def test_every_document_and_rest_request_is_valid(
    alice, clone_as, github, sandbox, traffic_problems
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
    carol.run("sync")

    assert traffic_problems(sandbox) == []

    sent = " ".join(document.query for document in sandbox.graphql_documents)
    source = "".join(p.read_text() for p in Path(stacktool.github.__file__).parent.glob("*.py"))
    mutations = set(re.findall(r'"([a-z]+PullRequest\w*)"', source))
    reads = [
        "refs(",
        "search(",
        "addComment(",
        " reviews(",
        "pullRequests(",
        "on Commit { message",
        "maybe_0",
        'after: "',
        "query { viewer",
    ]
    assert len(mutations) == 5
    assert [kind for kind in [*mutations, *reads] if kind not in sent] == []
    ours = [e for e in sandbox.rest_exchanges if "stacktool" in str(e.headers)]
    assert {exchange.path.rpartition("/")[2] for exchange in ours} == {
        "labels",
        "permission",
        "requested_reviewers",
    }
    assert all("2022-11-28" in str(exchange.headers) for exchange in ours)
