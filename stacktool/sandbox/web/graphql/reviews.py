"""Reviews, and the comments on a pull request and on its lines."""

from functools import partial

from stacktool.sandbox.forge import reactions
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import (
    CommentRecord,
    PullRecord,
    ReviewComment,
    ReviewRecord,
    ThreadRecord,
)
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.graphql.commits import object_node
from stacktool.sandbox.web.graphql.paging import Node, by_id
from stacktool.sandbox.web.graphql.people import user_node
from stacktool.sandbox.web.site import current_user


def comment_node(hub: Hub, pull: PullRecord, comment: CommentRecord) -> Node:
    return {
        "__typename": "IssueComment",
        "id": node_id("IC", comment.id),
        "databaseId": comment.id,
        "url": f"{hub.web_url}/pull/{pull.number}#issuecomment-{comment.id}",
        "author": user_node(hub, comment.author),
        "body": comment.body,
        "createdAt": timestamp(comment.created_at),
        "updatedAt": timestamp(comment.updated_at),
        "lastEditedAt": timestamp(comment.edited_at),
        "editor": comment.editor and user_node(hub, comment.editor),
        "viewerDidAuthor": lambda _: current_user().login == comment.author,
        "reactionGroups": lambda _: reaction_groups(comment),
    }


def thread_node(hub: Hub, thread: ThreadRecord) -> Node:
    return {
        "__typename": "PullRequestReviewThread",
        "id": node_id("PRRT", thread.id),
        "isResolved": thread.resolved,
        "path": thread.path,
        "line": thread.line,
        "originalLine": thread.line,
        "comments": partial(by_id, thread.comments, partial(_review_comment, hub, thread)),
    }


def review_node(hub: Hub, pull: PullRecord, review: ReviewRecord) -> Node:
    return {
        "__typename": "PullRequestReview",
        "id": node_id("PRR", review.id),
        "author": user_node(hub, review.author),
        "authorCanPushToRepository": hub.state.can_push(review.author),
        "body": review.body,
        "commit": lambda _: object_node(hub, review.commit),
        "state": review.state,
        "url": f"{hub.web_url}/pull/{pull.number}#pullrequestreview-{review.id}",
        **dict.fromkeys(("createdAt", "submittedAt"), timestamp(review.submitted_at)),
        "lastEditedAt": timestamp(review.edited_at),
        "viewerDidAuthor": lambda _: current_user().login == review.author,
        "reactionGroups": lambda _: reaction_groups(review),
    }


def reaction_groups(subject: CommentRecord | ReviewRecord) -> list[Node]:
    """All eight, whether or not anyone has used them."""
    viewer = current_user()
    return [
        {"content": content, "viewerHasReacted": bool(reactions.find(viewer, subject, content))}
        for content in reactions.REST_NAMES
    ]


def _review_comment(hub: Hub, thread: ThreadRecord, comment: ReviewComment) -> Node:
    return {
        "id": node_id("PRRC", comment.id),
        "originalCommit": lambda _: object_node(hub, thread.commit),
        "author": user_node(hub, comment.author),
        "body": comment.body,
        "createdAt": timestamp(comment.created_at),
    }
