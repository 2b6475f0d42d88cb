"""The trailers that `land` writes. docs/formats.md describes their fields."""

import re
from typing import NamedTuple, Self

from stacktool.model.commits.message import Message
from stacktool.model.text import format_fields, parse_fields

WAIVED = "Stacktool-Waived"

_NOTE = re.compile(r"^Stacktool-(Landed|Landing): v[0-9]{1,4} (.*)", re.MULTILINE)
_NUMBER = re.compile(r"[1-9][0-9]{0,8}")


class LandingNote(NamedTuple):
    """The `Stacktool-Landed` trailer of a trunk commit."""

    by: str
    head: str
    below: int | None = None  # the PR right beneath it in its stack
    is_unproven: bool = False  # it claims a revert or a reland that its diff does not show

    @classmethod
    def of(cls, message: Message) -> Self | None:
        if (fields := _fields(message, "Landed")) is None:
            return None
        return cls(
            fields.get("by", ""), fields.get("head", ""), _below(fields), "unproven" in fields
        )

    def __str__(self) -> str:
        unproven = "revert" if self.is_unproven else None
        fields = format_fields(by=self.by, head=self.head, below=self.below, unproven=unproven)
        return f"Stacktool-Landed: v1 {fields}"


class MergePreparation(NamedTuple):
    """The `Stacktool-Landing` trailer of the commits that ready a PR for GitHub to merge."""

    by: str
    below: int | None

    @classmethod
    def of(cls, message: Message) -> Self | None:
        fields = _fields(message, "Landing")
        return None if fields is None else cls(fields.get("by", ""), _below(fields))

    def __str__(self) -> str:
        return f"Stacktool-Landing: v1 {format_fields(by=self.by, below=self.below)}"


def waivers(message: Message) -> list[str]:
    lead = f"{WAIVED}: "
    return [line.removeprefix(lead).strip() for line in message.lines if line.startswith(lead)]


def _fields(message: Message, kind: str) -> dict[str, str] | None:
    found = (fields for name, fields in _NOTE.findall(message.text)[::-1] if name == kind)
    return next(map(parse_fields, found), None)


def _below(fields: dict[str, str]) -> int | None:
    return int(fields["below"]) if _NUMBER.fullmatch(fields.get("below", "")) else None
