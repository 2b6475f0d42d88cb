"""What a bot reads: edits, reactions, labels, files, and who pushed when."""

from datetime import datetime

import pytest

from stacktool.sandbox import SandboxError

POST = "lastEditedAt reactionGroups { content viewerHasReacted }"


def posts(actor):
    fields = f"... on IssueComment {{ {POST} }} ... on PullRequestReview {{ {POST} }}"
    return actor.pull(f"timelineItems(first: 9) {{ nodes {{ {fields} }} }}")["timelineItems"][
        "nodes"
    ]


def own_reactions(actor):
    groups = [post["reactionGroups"] for post in posts(actor)]
    return [[each["content"] for each in group if each["viewerHasReacted"]] for group in groups]


def test_reactions_belong_to_who_gave_them_and_edits_are_dated(author, reader, pull):
    comment = author.rest("POST", "issues/1/comments", {"body": "A"})
    review = author.rest("POST", "pulls/1/reviews", {"event": "COMMENT", "body": "A"})
    for post in (comment, comment, review):
        assert reader.mutate("addReaction", subjectId=post["node_id"], content="EYES") is None
    assert (own_reactions(reader), own_reactions(author)) == ([["EYES"], ["EYES"]], [[], []])
    (reaction,) = author.rest("GET", f"issues/comments/{comment['id']}/reactions")
    assert (reaction["content"], reaction["user"]["login"]) == ("eyes", "mallory")
    assert author.mutate("removeReaction", subjectId=review["node_id"], content="EYES")
    assert reader.mutate("removeReaction", subjectId=review["node_id"], content="EYES") is None
    assert own_reactions(reader) == [["EYES"], []]

    assert not any(post["lastEditedAt"] for post in posts(author))
    reader.rest("PUT", f"pulls/1/reviews/{review['id']}", {"body": "B"}, status=403)
    author.rest("PUT", f"pulls/1/reviews/{review['id']}", {"body": "B"})
    author.rest("PATCH", f"issues/comments/{comment['id']}", {"body": "B"})
    assert all(post["lastEditedAt"] for post in posts(author))


def test_a_comment_brings_a_closed_pull_request_to_the_front(author, pull):
    author.rest("PATCH", "pulls/1", {"state": "closed"})
    author.open_pull("two")
    author.rest("POST", "issues/1/comments", {"body": "A"})
    listing = "pullRequests(first: 5, orderBy: {field: UPDATED_AT, direction: DESC})"
    found = author.repository(f"{listing} {{ nodes {{ number }} }}")["pullRequests"]["nodes"]
    assert found == [{"number": 1}, {"number": 2}]
    author.rest("PATCH", "pulls/1", {"state": "open"})
    events = "timelineItems(last: 5, itemTypes: [REOPENED_EVENT]) { nodes { __typename } }"
    assert author.pull(events)["timelineItems"]["nodes"] == [{"__typename": "ReopenedEvent"}]


def test_labels_files_and_the_pull_requests_of_a_commit(box, author, pull, tips):
    author.rest("POST", "labels", {"name": "Bug"}, status=201)
    author.rest("POST", "labels", {"name": "bug"}, status=422)
    box.set_permission("alice", "read")
    author.rest("POST", "labels", {"name": "other"}, status=403)
    box.set_permission("alice", "write")
    author.open_pull("two")
    linked = "... on Commit { associatedPullRequests(first: 5) { nodes { number } } }"
    assert author.repository(
        'label(name: "bug") { name } other: label(name: "other") { name } '
        'file: object(expression: "one:one.txt") { ... on Blob { text isTruncated byteSize } } '
        f'object(oid: "{tips["one"]}") {{ {linked} }}'
    ) == {
        "label": {"name": "Bug"},
        "other": None,
        "file": {"text": "one\n", "isTruncated": False, "byteSize": 4},
        "object": {"associatedPullRequests": {"nodes": [{"number": 1}, {"number": 2}]}},
    }


def test_activity_dates_each_push_by_the_sandboxs_clock(box, author, reviewer, pull, tips):
    box.freeze_clock()
    author.push(one=tips["two"])
    said = author.rest("POST", "issues/1/comments", {"body": "A"})["created_at"]
    box.advance_clock(90)
    reviewer.push(one=tips["one"])
    first_page = author.request("GET", "activity?ref=refs/heads/one&per_page=2")
    forced, pushed = first_page.json()
    assert (pushed["activity_type"], pushed["timestamp"]) == ("push", said)
    assert (forced["activity_type"], forced["actor"]["login"]) == ("force_push", "bob")
    assert (forced["before"], forced["after"]) == (tips["two"], tips["one"])
    gap = datetime.fromisoformat(forced["timestamp"]) - datetime.fromisoformat(said)
    assert gap.total_seconds() == 90
    (made,) = author.session.get(first_page.links["next"]["url"], timeout=60).json()
    assert (made["activity_type"], made["before"]) == ("branch_creation", "0" * 40)

    author.rest("POST", "forks")
    assert len(author.rest("GET", "/repos/alice/kernels/activity?ref=one")) == 1
    box.offer_activity(False)
    author.rest("GET", "activity", status=404)
    with pytest.raises(SandboxError, match="cannot go back"):
        box.advance_clock(-1)
