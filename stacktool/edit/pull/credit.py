"""Naming the people whose work is folded into a commit."""

import re
from collections.abc import Iterable

from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message

_CO_AUTHOR = re.compile(r"co-authored-by[ \t]*:[ \t]*+(.*<[^<>]+>)\s*", re.IGNORECASE)


def contributors(commits: Iterable[Commit]) -> list[str]:
    """A review suggestion names the reviewer only in a trailer."""
    return [who for c in commits for who in (c.author_address, *_co_authors(c.message))]


def with_credit(message: Message, author: str, people: Iterable[str]) -> Message:
    known = {_email(who) for who in (author, *_co_authors(message))}
    newcomers = {_email(who): who for who in people if _email(who) not in known}
    return message.with_trailers(f"Co-authored-by: {who}" for who in newcomers.values())


def _co_authors(message: Message) -> list[str]:
    return [found[1] for line in message.credits if (found := _CO_AUTHOR.fullmatch(line))]


def _email(who: str) -> str:
    return who.rpartition("<")[2].lower()
