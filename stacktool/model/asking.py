"""Who asked the bot for a change. GitHub takes the bot for its author, so the commit must say."""

from collections.abc import Mapping
from typing import NamedTuple, Self

from stacktool.model.patterns import pattern

_LOGIN = pattern(r"[A-Za-z0-9_-]{1,100}(?:\[bot\])?")
_COMMENT = pattern(r"https://[A-Za-z0-9.:-]{1,260}/[A-Za-z0-9_./-]{1,260}#[A-Za-z0-9_-]{1,60}")


class Asking(NamedTuple):
    login: str
    comment: str  # its URL
    author: str | None = None  # of the PR whose change a reland brings back

    @classmethod
    def parse(cls, fields: Mapping[str, str]) -> Self | None:
        login, comment, author = (fields.get(key, "") for key in ("asker", "comment", "author"))
        if not _LOGIN.fullmatch(login):
            return None
        return cls(
            login,
            comment if _COMMENT.fullmatch(comment) else "",
            author if _LOGIN.fullmatch(author) else None,
        )

    @property
    def fields(self) -> dict[str, object]:
        return {"asker": self.login, "author": self.author, "comment": self.comment or None}

    @property
    def owners(self) -> tuple[str, ...]:
        """Those who may not approve it, just as nobody may approve a PR that they opened."""
        return tuple(dict.fromkeys(filter(None, [self.login, self.author])))

    def __str__(self) -> str:
        return f"Requested by {self.login}" + (f" in {self.comment}" if self.comment else "")
