"""A pull request's timeline. Ids come from one counter, so their order is the true one."""

import re
from functools import partial

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import (
    CommentRecord,
    IssueEvent,
    PullRecord,
    ReviewRecord,
)
from stacktool.sandbox.web.formats import node_id, timestamp
from stacktool.sandbox.web.graphql.commits import object_node
from stacktool.sandbox.web.graphql.paging import Arguments, Node, by_id
from stacktool.sandbox.web.graphql.people import user_node
from stacktool.sandbox.web.graphql.reviews import comment_node, review_node

Item = CommentRecord | IssueEvent | ReviewRecord


def timeline_items(hub: Hub, pull: PullRecord, arguments: Arguments) -> Node:
    items: list[Item] = [*pull.comments, *pull.events, *pull.reviews]
    wanted = arguments.get("itemTypes")
    shown = [item for item in items if not wanted or _item_type(item) in wanted]
    # As on GitHub, the total takes no notice of `itemTypes`.
    return {**by_id(shown, partial(_item, hub, pull), arguments), "totalCount": len(items)}


def _item_type(item: Item) -> str:
    if isinstance(item, IssueEvent):
        return re.sub(r"\B(?=[A-Z])", "_", item.kind).upper()
    return "PULL_REQUEST_REVIEW" if isinstance(item, ReviewRecord) else "ISSUE_COMMENT"


def _item(hub: Hub, pull: PullRecord, item: Item) -> Node:
    if isinstance(item, ReviewRecord):
        return review_node(hub, pull, item)
    if isinstance(item, CommentRecord):
        return comment_node(hub, pull, item)
    return {
        "__typename": item.kind,
        "id": node_id("E", item.id),
        "actor": user_node(hub, item.actor),
        "createdAt": timestamp(item.created_at),
        **_details(hub, pull, item),
    }


def _details(hub: Hub, pull: PullRecord, event: IssueEvent) -> Node:
    def commit(oid: str | None) -> object:
        return lambda _: object_node(hub, oid or "")

    match event.kind:
        case "AddedToMergeQueueEvent" | "ReadyForReviewEvent" | "ReopenedEvent":
            return {}
        case "RemovedFromMergeQueueEvent":
            return {"reason": event.message}
        case "AutomaticBaseChangeSucceededEvent":
            return {"oldBase": event.before, "newBase": event.after}
        case "BaseRefChangedEvent":
            return {"previousRefName": event.before, "currentRefName": event.after}
        case "BaseRefDeletedEvent":
            return {"baseRefName": event.before}
        case "BaseRefForcePushedEvent" | "HeadRefForcePushedEvent":
            return {"beforeCommit": commit(event.before), "afterCommit": commit(event.after)}
        case "ReviewDismissedEvent":
            review = next(each for each in pull.reviews if each.id == event.review_id)
            return {
                "review": review_node(hub, pull, review),
                "previousReviewState": event.before,
                "dismissalMessage": event.message,
                "pullRequestCommit": {"commit": commit(event.after)} if event.after else None,
            }
