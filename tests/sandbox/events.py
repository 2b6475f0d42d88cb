"""Makes the sandbox raise each event that it knows."""

from tests.support.actions import workflow


def raise_every_event(box, author, reviewer, tips):
    pull = author.open_pull(body="Body")["node_id"]
    author.rest("PATCH", "pulls/1", {"title": "New", "base": "main"})
    author.mutate("convertPullRequestToDraft", pullRequestId=pull)
    author.mutate("markPullRequestReadyForReview", pullRequestId=pull)
    author.rest("POST", "issues/1/labels", {"labels": ["ciflow/gpu"]})
    author.rest("DELETE", "issues/1/labels/ciflow/gpu")
    comment = reviewer.rest("POST", "issues/1/comments", {"body": "@stackbot land"})["id"]
    reviewer.rest("PATCH", f"issues/comments/{comment}", {"body": "é"})
    reviewer.rest("DELETE", f"issues/comments/{comment}")
    review = reviewer.rest("POST", "pulls/1/reviews", {"event": "APPROVE"})["id"]
    reviewer.rest("PUT", f"pulls/1/reviews/{review}", {"body": "Good"})
    author.rest("PUT", f"pulls/1/reviews/{review}/dismissals", {"message": "Old"})
    for state in ("closed", "open"):
        author.rest("PATCH", "pulls/1", {"state": state})

    author.git("switch", "one")
    (author.clone / ".github/workflows").mkdir(parents=True)
    head = author.commit(".github/workflows/gpu.yml", workflow())
    author.push(one=head)
    reviewer.rest("POST", f"statuses/{head}", {"state": "success"})
    run = box.add_workflow_run("gpu.yml", head, branch="one")
    box.start_run(run)
    box.finish_run(run)
    reviewer.rest("PUT", "pulls/1/merge", {"merge_method": "squash"})
