"""Search among pull requests: whole words, a few qualifiers, and an index that can trail."""

import re

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.records.pulls import PullRecord
from stacktool.sandbox.forge.refusals import Unprocessable

MAX_QUERY_LENGTH = 256
MAX_RESULTS = 1000
_PLACES = ("title", "body", "comments")
_TERM = re.compile(r'"[^"]*"|\S+')
_QUALIFIER = re.compile(
    r"(repo|is|type|state|author|head|base|in|review-requested|reviewed-by):(\S+)", re.IGNORECASE
)


def find_pulls(hub: Hub, user: User, query: str) -> list[PullRecord]:
    qualifiers: list[tuple[str, str]] = []
    phrases: list[str] = []
    for term in _TERM.findall(query.lower()):
        if match := _QUALIFIER.fullmatch(term):
            qualifiers.append((match[1], match[2]))
        else:
            phrases.append(term)
    if len(" ".join(phrases)) > MAX_QUERY_LENGTH:
        raise Unprocessable(f"The search is longer than {MAX_QUERY_LENGTH} characters.")
    # Search follows no rename, and says nothing about a repository that the user cannot see.
    named = [value for name, value in qualifiers if name == "repo"]
    if user.permission == "none" or (named and not any(map(hub.state.repository.is_named, named))):
        return []
    places = [place for name, value in qualifiers if name == "in" for place in value.split(",")]
    return [
        pull
        for pull in hub.indexed_pulls
        if all(_qualifies(hub, pull, name, value) for name, value in qualifiers)
        and all(_mentions(pull, phrase, places or list(_PLACES)) for phrase in phrases)
    ][-MAX_RESULTS:]


def _qualifies(hub: Hub, pull: PullRecord, name: str, value: str) -> bool:
    if name in ("is", "type", "state"):
        return {
            "pr": True,
            "open": pull.state == "OPEN",
            "closed": pull.state != "OPEN",
            "merged": pull.state == "MERGED",
            "unmerged": pull.state != "MERGED",
            "draft": pull.draft,
        }.get(value, False)
    if name == "review-requested":  # A request to a team is one to each of its members.
        teams = (team for team in hub.state.teams if team.slug in pull.requested_teams)
        asked = [*pull.requested_users, *(login for team in teams for login in team.members)]
        return value in map(str.lower, asked)
    if name == "reviewed-by":
        return any(review.author.lower() == value for review in pull.reviews)
    if name == "head":
        return pull.head_branch.lower().startswith(value)
    return {"author": pull.author, "base": pull.base}.get(name, value).lower() == value


def _mentions(pull: PullRecord, phrase: str, places: list[str]) -> bool:
    texts = {
        "title": [pull.title],
        "body": [pull.body],
        "comments": [each.body for each in pull.comments] + [each.body for each in pull.reviews],
    }
    return any(_words(phrase) in _words(text) for place in places for text in texts.get(place, []))


def _words(text: str) -> str:
    """Padded, so that one such string is inside another only word for word."""
    return " " + " ".join(re.findall(r"\w+", text.lower())) + " "
