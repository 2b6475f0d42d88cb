"""What a pull request has because it is also an issue: comments and labels."""

import re

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.records.pulls import (
    BODY_LIMIT,
    CommentRecord,
    PullRecord,
    ReviewRecord,
)
from stacktool.sandbox.forge.records.repository import LabelRecord
from stacktool.sandbox.forge.refusals import Forbidden, Invalid, NotFound, check_text

LABEL_LIMIT = 50


def add_comment(hub: Hub, user: User, pull: PullRecord, body: str) -> CommentRecord:
    hub.require_unarchived()
    check_text(body, BODY_LIMIT, "IssueComment", "body", required=True)
    pull.updated_at = now = hub.state.now()
    comment = CommentRecord(hub.state.new_id(), user.login, body, now, now)
    pull.comments.append(comment)
    hub.state.announce("issue_comment", "created", user.login, comment, pull)
    return comment


def find_comment(hub: Hub, comment_id: int) -> tuple[PullRecord, CommentRecord]:
    for pull in hub.state.pulls:
        for comment in pull.comments:
            if comment.id == comment_id:
                return pull, comment
    raise NotFound


def edit_comment(hub: Hub, user: User, pull: PullRecord, comment: CommentRecord, body: str) -> None:
    require_control(hub, user, comment)
    check_text(body, BODY_LIMIT, "IssueComment", "body", required=True)
    if body != comment.body:
        changes = {"body": {"from": comment.body}}
        hub.state.announce("issue_comment", "edited", user.login, comment, pull, changes=changes)
        comment.body, comment.editor = body, user.login
        pull.updated_at = comment.updated_at = comment.edited_at = hub.state.now()


def delete_comment(hub: Hub, user: User, pull: PullRecord, comment: CommentRecord) -> None:
    require_control(hub, user, comment)
    pull.comments.remove(comment)
    hub.state.announce("issue_comment", "deleted", user.login, comment, pull)
    pull.updated_at = hub.state.now()


def labels_of(hub: Hub, pull: PullRecord) -> list[LabelRecord]:
    return [label for label in hub.state.labels if label.name in pull.labels]


def create_label(
    hub: Hub, user: User, name: str, color: str | None, description: str
) -> LabelRecord:
    _require_writer(hub, user)
    check_text(name, LABEL_LIMIT, "Label", "name", required=True)
    if hub.state.label(name):
        raise Invalid("Name has already been taken", "Label", "name", "already_exists")
    if color is not None and not re.fullmatch(r"[0-9A-Fa-f]{6}", color):
        raise Invalid("Color is invalid", "Label", "color", "invalid")
    label = LabelRecord(hub.state.new_id(), name, color or LabelRecord.color, description)
    hub.state.labels.append(label)
    return label


def add_labels(hub: Hub, user: User, pull: PullRecord, names: list[str]) -> None:
    """As on GitHub, a label that the repository lacks is created."""
    _require_writer(hub, user)
    for name in names:
        check_text(name, LABEL_LIMIT, "Label", "name", required=True)
    for name in names:
        label = hub.state.label(name)
        if label is None:
            label = LabelRecord(hub.state.new_id(), name)
            hub.state.labels.append(label)
        if label.name not in pull.labels:
            pull.labels.append(label.name)
            hub.state.announce("pull_request", "labeled", user.login, label, pull)
    pull.updated_at = hub.state.now()


def remove_label(hub: Hub, user: User, pull: PullRecord, name: str) -> None:
    _require_writer(hub, user)
    label = hub.state.label(name)
    if label is None or label.name not in pull.labels:
        raise NotFound("Label does not exist")
    pull.labels.remove(label.name)
    hub.state.announce("pull_request", "unlabeled", user.login, label, pull)
    pull.updated_at = hub.state.now()


def require_control(hub: Hub, user: User, comment: CommentRecord | ReviewRecord) -> None:
    if user.login == comment.author:
        hub.require_unarchived()
    else:
        _require_writer(hub, user)


def _require_writer(hub: Hub, user: User) -> None:
    hub.require_unarchived()
    if not user.can_push:
        raise Forbidden("Must have admin rights to Repository.")
