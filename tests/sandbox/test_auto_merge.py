"""Auto-merge, and the ways in which it is refused or lost."""

import pytest

from tests.sandbox.actors import in_git_dir


def enable(actor, pull, **given):
    usual = {"pullRequestId": pull["node_id"], "mergeMethod": "SQUASH"}
    return actor.mutate("enablePullRequestAutoMerge", **usual, **given)


def is_on(actor):
    return actor.pull("autoMergeRequest { mergeMethod }")["autoMergeRequest"] is not None


@pytest.fixture
def guarded(box):
    box.allow_auto_merge()
    box.protect("base", approvals=1)


def test_it_is_only_for_a_pull_request_that_cannot_merge_yet(box, author, reader, pull, tips):
    assert "not allowed for this repository" in enable(author, pull)
    box.allow_auto_merge()
    assert "is in clean status" in enable(author, pull)
    author.rest("POST", f"statuses/{tips['one']}", {"state": "pending"})
    assert "is in unstable status" in enable(author, pull)
    box.protect("base", approvals=1)
    assert "permissions" in enable(reader, pull)
    assert "Head branch was modified" in enable(author, pull, expectedHeadOid=tips["two"])
    assert enable(author, pull, expectedHeadOid=tips["one"]) is None
    assert is_on(author)
    assert author.mutate("disablePullRequestAutoMerge", pullRequestId=pull["node_id"]) is None
    assert not is_on(author)


def test_it_outlives_a_writers_push_and_bypasses_no_rule(box, guarded, admin, reviewer, pull, tips):
    enable(admin, pull, commitHeadline="Subject", commitBody="Body")
    reviewer.push(one=tips["two"])
    box.finish_background_work()
    assert admin.pull("state") == {"state": "OPEN"}
    reviewer.rest("POST", "pulls/1/reviews", {"event": "APPROVE"})
    assert admin.pull("mergedBy { login }") == {"mergedBy": {"login": "carol"}}
    assert in_git_dir(box, "log", "-1", "--format=%B", "base") == "Subject\n\nBody"


def test_a_push_or_retarget_by_a_non_writer_turns_it_off(box, guarded, author, reader, tips):
    reader.rest("POST", "forks")
    pull = reader.open_pull("mallory:one")
    assert enable(author, pull) is None
    reader.git("push", f"https://{box.host}/mallory/kernels.git", f"{tips['two']}:refs/heads/one")
    assert not is_on(author)
    assert enable(author, pull) is None
    reader.rest("PATCH", "pulls/1", {"base": "main"})
    assert not is_on(author)


def test_with_a_queue_it_enqueues(box, author, pull):
    box.allow_auto_merge()
    box.add_ruleset("base", merge_queue=True)
    assert enable(author, pull) is None
    assert author.pull("isInMergeQueue") == {"isInMergeQueue": True}
