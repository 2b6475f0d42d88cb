"""Reviews, threads, comments, labels and checks."""

import pytest

OPINIONS = """latestOpinionatedReviews(first: 10, writersOnly: {}) {{
    nodes {{ state author {{ login }} }}
}}"""
REQUESTS = """reviewRequests(first: 10) {
    nodes { requestedReviewer { ... on User { login } ... on Team { slug } } }
}"""
ROLLUP = """commits(last: 1) { nodes { commit { statusCheckRollup { state contexts(first: 10) {
    nodes { ... on CheckRun { name conclusion } ... on StatusContext { context state } }
} } } } }"""


def review(actor, event):
    return actor.rest("POST", "pulls/1/reviews", {"event": event, "body": "Because"})


def opinions(actor, writers_only):
    nodes = actor.pull(OPINIONS.format(writers_only))["latestOpinionatedReviews"]["nodes"]
    return [(node["author"] and node["author"]["login"], node["state"]) for node in nodes]


def requested(actor):
    return [node["requestedReviewer"] for node in actor.pull(REQUESTS)["reviewRequests"]["nodes"]]


def rollup(actor):
    return actor.pull(ROLLUP)["commits"]["nodes"][0]["commit"]["statusCheckRollup"]


def test_the_latest_opinion_of_each_reviewer_counts(box, author, reviewer, reader, pull):
    for event in ("REQUEST_CHANGES", "APPROVE", "COMMENT"):
        review(reviewer, event)
    review(reader, "APPROVE")
    assert opinions(author, "false") == [("bob", "APPROVED"), ("mallory", "APPROVED")]
    assert opinions(author, "true") == [("bob", "APPROVED")]
    box.delete_user("bob")
    assert opinions(author, "false")[0] == (None, "APPROVED")


def test_there_is_a_decision_only_where_reviews_are_required(box, author, reviewer, admin, pull):
    review(reviewer, "APPROVE")
    assert author.pull("reviewDecision") == {"reviewDecision": None}
    box.protect("base", approvals=2)
    assert author.pull("reviewDecision") == {"reviewDecision": "REVIEW_REQUIRED"}
    for event, decision in [("REQUEST_CHANGES", "CHANGES_REQUESTED"), ("APPROVE", "APPROVED")]:
        review(admin, event)
        assert author.pull("reviewDecision") == {"reviewDecision": decision}


def test_an_approval_outlives_a_push_and_names_its_commit(author, reviewer, pull, tips):
    review(reviewer, "APPROVE")
    author.push(one=tips["two"])
    nodes = author.pull("reviews(first: 5) { nodes { state commit { oid } } }")["reviews"]["nodes"]
    assert nodes == [{"state": "APPROVED", "commit": {"oid": tips["one"]}}]


def test_authors_cannot_approve_themselves(author, pull):
    reply = author.rest("POST", "pulls/1/reviews", {"event": "APPROVE"}, status=422)
    assert reply["errors"] == ["Can not approve your own pull request"]


def test_requests_for_review_last_until_answered(box, author, reviewer, pull):
    body = {"reviewers": ["BOB", "carol"], "team_reviewers": ["gpu"]}
    author.rest("POST", "pulls/1/requested_reviewers", body, status=201)
    assert requested(author) == [{"login": "bob"}, {"login": "carol"}, {"slug": "gpu"}]
    box.hide_teams()
    assert requested(author)[-1] is None
    review(reviewer, "APPROVE")
    assert requested(author) == [{"login": "carol"}]


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ({"reviewers": ["bob", "alice"]}, "from pull request author"),
        ({"reviewers": ["bob", "nobody"]}, "only be requested from collaborators"),
        ({"team_reviewers": ["acme/gpu"]}, "only be requested from collaborators"),
    ],
)
def test_one_bad_reviewer_spoils_the_request(author, pull, body, reason):
    assert reason in author.refused("POST", "pulls/1/requested_reviewers", body)
    assert requested(author) == []


def test_a_comment_on_the_diff_opens_a_thread_that_can_be_resolved(author, reviewer, pull, tips):
    remark = {"body": "Why?", "commit_id": tips["one"], "path": "one.txt", "line": 1}
    assert "line could not" in reviewer.refused("POST", "pulls/1/comments", {**remark, "line": 2})
    assert "path could not" in reviewer.refused("POST", "pulls/1/comments", {**remark, "path": "x"})
    comment = reviewer.rest("POST", "pulls/1/comments", remark)
    assert comment["diff_hunk"] == "@@ -0,0 +1 @@\n+one"
    author.rest("POST", "pulls/1/comments", {**remark, "in_reply_to": comment["id"]})
    fields = "reviewThreads(first: 5) { nodes { id isResolved comments { totalCount } } }"
    (thread,) = author.pull(fields)["reviewThreads"]["nodes"]
    assert (thread["isResolved"], thread["comments"]["totalCount"]) == (False, 2)
    resolve = "mutation($id: ID!) { resolveReviewThread(input: {threadId: $id}) { thread { id } } }"
    author.graphql(resolve, id=thread["id"])
    assert author.pull(fields)["reviewThreads"]["nodes"][0]["isResolved"]


def test_comments_belong_to_their_author_and_to_writers(author, reader, pull):
    mine = reader.rest("POST", "issues/1/comments", {"body": "Mine"})["id"]
    theirs = author.rest("POST", "issues/1/comments", {"body": "Theirs"})["id"]
    reader.rest("PATCH", f"issues/comments/{mine}", {"body": "Edited"})
    reader.rest("DELETE", f"issues/comments/{theirs}", status=403)
    author.rest("DELETE", f"issues/comments/{theirs}", status=204)
    nodes = author.pull("comments(first: 5) { nodes { body } }")["comments"]["nodes"]
    assert nodes == [{"body": "Edited"}]


def test_labels_are_created_on_first_use_and_ignore_case(author, reader, pull):
    author.rest("POST", "issues/1/labels", {"labels": ["ciflow/cuda", "Bug"]})
    author.rest("POST", "issues/1/labels", ["bug"])
    author.rest("DELETE", "issues/1/labels/ciflow/cuda")
    reader.rest("POST", "issues/1/labels", ["mine"], status=403)
    assert author.pull("labels(first: 5) { nodes { name } }")["labels"]["nodes"] == [
        {"name": "Bug"}
    ]


def test_the_rollup_keeps_superseded_runs_but_not_statuses_or_dispatches(box, author, pull, tips):
    box.add_check_run(tips["one"], "manual", conclusion="success", event="workflow_dispatch")
    assert rollup(author) is None
    for outcome in ("failure", "success"):
        box.add_check_run(tips["one"], "test", "completed", outcome)
        author.rest("POST", f"statuses/{tips['one']}", {"state": outcome, "context": "lint"})
    assert rollup(author) == {
        "state": "FAILURE",
        "contexts": {
            "nodes": [
                {"name": "test", "conclusion": "FAILURE"},
                {"name": "test", "conclusion": "SUCCESS"},
                {"context": "lint", "state": "SUCCESS"},
            ]
        },
    }


def test_statuses_need_a_writer_and_a_commit(author, reader, tips):
    assert author.rest("GET", "commits/one/status")["state"] == "pending"
    reader.rest("POST", f"statuses/{tips['one']}", {"state": "success"}, status=404)
    assert "No commit found" in author.refused("POST", f"statuses/{'1' * 40}", {"state": "success"})
    author.rest("POST", f"statuses/{tips['one']}", {"state": "success"})
    assert author.rest("GET", "commits/one/status")["state"] == "success"
