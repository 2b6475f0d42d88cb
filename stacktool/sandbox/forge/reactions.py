"""Reactions to comments and reviews. None changes when a pull request was last updated."""

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.records.pulls import CommentRecord, Reaction, ReviewRecord
from stacktool.sandbox.forge.refusals import Unprocessable

REST_NAMES = {
    "THUMBS_UP": "+1",
    "THUMBS_DOWN": "-1",
    **{name: name.lower() for name in ("LAUGH", "HOORAY", "CONFUSED", "HEART", "ROCKET", "EYES")},
}


def find(user: User, subject: CommentRecord | ReviewRecord, content: str) -> Reaction | None:
    return next(
        (r for r in subject.reactions if (r.author, r.content) == (user.login, content)), None
    )


def add(hub: Hub, user: User, subject: CommentRecord | ReviewRecord, content: str) -> Reaction:
    """Reacting in the same way again changes nothing."""
    hub.require_unarchived()
    if (reaction := find(user, subject, content)) is None:
        reaction = Reaction(hub.state.new_id(), user.login, content, hub.state.now())
        subject.reactions.append(reaction)
    return reaction


def remove(hub: Hub, user: User, subject: CommentRecord | ReviewRecord, content: str) -> Reaction:
    hub.require_unarchived()
    if (reaction := find(user, subject, content)) is None:
        raise Unprocessable(f"{user.login} has no such reaction to remove.")
    subject.reactions.remove(reaction)
    return reaction
