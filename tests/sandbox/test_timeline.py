"""The timeline, dismissals, and changing comments through GraphQL."""

from tests.sandbox.actors import in_git_dir

FORCED = "actor { login } beforeCommit { oid } afterCommit { oid }"
DISMISSED = """
    previousReviewState actor { login } review { id state } pullRequestCommit { commit { oid } }
"""


def approve(actor):
    return actor.rest("POST", "pulls/1/reviews", {"event": "APPROVE"})


def dismissals(actor):
    items = "timelineItems(first: 9, itemTypes: [REVIEW_DISMISSED_EVENT])"
    found = actor.pull(f"{items} {{ nodes {{ ... on ReviewDismissedEvent {{ {DISMISSED} }} }} }}")
    return found["timelineItems"]["nodes"]


def test_the_timeline_keeps_the_true_order(author, reviewer, tips):
    author.open_pull("three", "base")
    approve(reviewer)
    author.push(base=tips["one"])
    author.push(base=tips["main"], three=tips["two"])
    author.rest("PATCH", "pulls/1", {"base": "one"})
    approve(reviewer)
    author.push(one="")
    fields = f"""__typename ... on BaseRefForcePushedEvent {{ {FORCED} }}
        ... on BaseRefChangedEvent {{ previousRefName currentRefName }}"""
    nodes = author.pull(f"timelineItems(last: 9) {{ nodes {{ {fields} }} }}")["timelineItems"]
    assert [node.pop("__typename") for node in nodes["nodes"]] == [
        "PullRequestReview",
        "HeadRefForcePushedEvent",
        "BaseRefForcePushedEvent",
        "BaseRefChangedEvent",
        "PullRequestReview",
        "BaseRefDeletedEvent",
    ]
    assert nodes["nodes"][2:4] == [
        {
            "actor": {"login": "alice"},
            "beforeCommit": {"oid": tips["one"]},
            "afterCommit": {"oid": tips["main"]},
        },
        {"previousRefName": "base", "currentRefName": "one"},
    ]


def test_a_dismissal_does_not_bring_back_an_earlier_opinion(author, reviewer, reader, pull):
    approve(reviewer)
    review = reviewer.rest("POST", "pulls/1/reviews", {"event": "REQUEST_CHANGES", "body": "No"})
    path, body = f"pulls/1/reviews/{review['id']}/dismissals", {"message": "Done"}
    reader.rest("PUT", path, body, status=404)
    assert author.rest("PUT", path, body)["state"] == "DISMISSED"
    author.rest("PUT", path, body, status=422)
    assert dismissals(author) == [
        {
            "previousReviewState": "CHANGES_REQUESTED",
            "actor": {"login": "alice"},
            "review": {"id": review["node_id"], "state": "DISMISSED"},
            "pullRequestCommit": None,
        }
    ]
    opinions = author.pull("latestOpinionatedReviews(first: 5) { totalCount }")
    assert opinions["latestOpinionatedReviews"]["totalCount"] == 0


def test_stale_approvals_go_with_the_diff_or_the_merge_base(box, author, reviewer, tips):
    box.add_ruleset("main", dismiss_stale=True)
    author.open_pull("two", "one")
    approve(reviewer)
    author.rest("PATCH", "pulls/1", {"base": "main"})
    assert [each["pullRequestCommit"] for each in dismissals(author)] == [None]
    approve(reviewer)
    author.push(two=author.git("commit-tree", "-p", "origin/two", "-m", "Same", "origin/two:"))
    assert len(dismissals(author)) == 1
    in_git_dir(box, "update-ref", "refs/heads/two", tips["three"])
    assert dismissals(author)[1]["pullRequestCommit"] == {"commit": {"oid": tips["three"]}}


def test_comments_can_be_edited_and_deleted(author, reader, pull):
    comment = author.rest("POST", "issues/1/comments", {"body": "A"})["node_id"]
    update = 'updateIssueComment(input: {id: $id, body: "B"}) { issueComment { body } }'
    delete = "deleteIssueComment(input: {id: $id}) { clientMutationId }"
    both = f"mutation($id: ID!) {{ {update} {delete} }}"
    for actor, refusal in [(reader, "FORBIDDEN"), (author, None), (author, "NOT_FOUND")]:
        reply = actor.graphql(both, id=comment)
        if refusal:
            assert [error["type"] for error in reply["errors"]] == [refusal] * 2
        else:
            assert reply["data"]["updateIssueComment"] == {"issueComment": {"body": "B"}}
