"""A pull request and everything that hangs on it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from stacktool.sandbox.forge import issues, reviews
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.state import (
    BRANCH_PREFIX,
    Comment,
    Label,
    PullRequest,
    Review,
    ReviewComment,
    Thread,
)
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.graphql.commits import find_ref, object_node
from stacktool.sandbox.web.graphql.paging import Arguments, Node, connection
from stacktool.sandbox.web.graphql.people import team_node, user_node

_MAX_COMMITS = 250


def pull_node(hub: Hub, pull: PullRequest) -> Node:
    is_merged = pull.state == "MERGED"
    return {
        "__typename": "PullRequest",
        "id": node_id("PR", pull.id),
        "number": pull.number,
        "url": f"{hub.web_url}/pull/{pull.number}",
        "title": pull.title,
        "body": pull.body,
        "author": user_node(hub, pull.author),
        "state": pull.state,
        "closed": pull.state != "OPEN",
        "merged": is_merged,
        "isDraft": pull.draft,
        "isCrossRepository": pull.head != pull.head_branch,
        "createdAt": timestamp(pull.created_at),
        "updatedAt": timestamp(pull.updated_at),
        "closedAt": timestamp(pull.closed_at),
        "mergedAt": timestamp(pull.merged_at),
        "headRef": lambda _: find_ref(hub, BRANCH_PREFIX + pull.head),
        "headRefName": pull.head_branch,
        "headRefOid": pull.head_oid,
        "baseRef": lambda _: find_ref(hub, BRANCH_PREFIX + pull.base),
        "baseRefName": pull.base,
        "baseRefOid": pull.recorded_base_oid,
        "mergeCommit": lambda _: object_node(hub, pull.head_oid) if is_merged else None,
        "reviewDecision": lambda _: reviews.decision(hub, pull),
        "comments": partial(_by_id, pull.comments, partial(comment_node, hub, pull)),
        "commits": partial(_commits, hub, pull),
        "labels": partial(_by_id, issues.labels_of(hub, pull), _label),
        "latestOpinionatedReviews": partial(_latest_opinions, hub, pull),
        "reviewRequests": partial(_review_requests, hub, pull),
        "reviews": partial(_by_id, pull.reviews, partial(_review, hub)),
        "reviewThreads": partial(_by_id, pull.threads, partial(thread_node, hub)),
    }


def comment_node(hub: Hub, pull: PullRequest, comment: Comment) -> Node:
    return {
        "__typename": "IssueComment",
        "id": node_id("IC", comment.id),
        "databaseId": comment.id,
        "url": f"{hub.web_url}/pull/{pull.number}#issuecomment-{comment.id}",
        "author": user_node(hub, comment.author),
        "body": comment.body,
        "createdAt": timestamp(comment.created_at),
        "updatedAt": timestamp(comment.updated_at),
    }


def thread_node(hub: Hub, thread: Thread) -> Node:
    return {
        "__typename": "PullRequestReviewThread",
        "id": node_id("PRRT", thread.id),
        "isResolved": thread.resolved,
        "path": thread.path,
        "line": thread.line,
        "comments": partial(_by_id, thread.comments, partial(_review_comment, hub)),
    }


def _by_id(records: Sequence[Any], render: Callable[[Any], Node], arguments: Arguments) -> Node:
    return connection(arguments, records, render, key=lambda record: record.id)


def _commits(hub: Hub, pull: PullRequest, arguments: Arguments) -> Node:
    commits = hub.history.commits_between(pull.comparison.base, pull.head_oid)[-_MAX_COMMITS:]
    return connection(arguments, commits, lambda oid: {"commit": object_node(hub, oid)})


def _latest_opinions(hub: Hub, pull: PullRequest, arguments: Arguments) -> Node:
    latest = reviews.latest_opinions(hub, pull, writers_only=bool(arguments["writersOnly"]))
    return _by_id(latest, partial(_review, hub), arguments)


def _review_requests(hub: Hub, pull: PullRequest, arguments: Arguments) -> Node:
    reviewers = [
        *(user_node(hub, login) for login in pull.requested_users),
        *(team_node(hub, slug) for slug in pull.requested_teams),
    ]
    return connection(arguments, reviewers, lambda reviewer: {"requestedReviewer": reviewer})


def _label(label: Label) -> Node:
    return {"id": node_id("LA", label.id), "name": label.name}


def _review(hub: Hub, review: Review) -> Node:
    return {
        "id": node_id("PRR", review.id),
        "author": user_node(hub, review.author),
        "authorCanPushToRepository": hub.state.can_push(review.author),
        "body": review.body,
        "commit": lambda _: object_node(hub, review.commit),
        "state": review.state,
        "submittedAt": timestamp(review.submitted_at),
    }


def _review_comment(hub: Hub, comment: ReviewComment) -> Node:
    return {
        "id": node_id("PRRC", comment.id),
        "author": user_node(hub, comment.author),
        "body": comment.body,
        "createdAt": timestamp(comment.created_at),
    }
