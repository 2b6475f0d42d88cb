"""The trailers that `land` writes. docs/formats.md describes their fields."""

from typing import NamedTuple, Self

from stacktool.model.message import Message
from stacktool.model.patterns import pattern
from stacktool.model.text import format_fields, parse_fields

WAIVED = "Stacktool-Waived"

_LANDED = pattern(r"Stacktool-Landed: v[0-9]{1,4} (.*)")
_PREPARED = pattern(r"Stacktool-Landing: v[0-9]{1,4} (.*)")


class LandingNote(NamedTuple):
    """On a trunk commit."""

    by: str
    head: str
    below: int | None = None  # the PR right beneath it in its stack
    is_unproven: bool = False  # it claims a revert or a reland that its diff does not bear out

    @classmethod
    def of(cls, message: Message) -> Self | None:
        found = next(filter(None, map(_LANDED.match, reversed(message.lines))), None)
        if found is None:
            return None
        fields = parse_fields(found[1])
        below = fields.get("below", "")
        is_number = below.isascii() and below.isdecimal() and len(below) < 10
        who, is_unproven = (fields.get("by", ""), fields.get("head", "")), "unproven" in fields
        return cls(*who, int(below) if is_number else None, is_unproven)

    def __str__(self) -> str:
        unproven = "revert" if self.is_unproven else None
        fields = format_fields(by=self.by, head=self.head, below=self.below, unproven=unproven)
        return f"Stacktool-Landed: v1 {fields}"


def preparation(login: str) -> str:
    """For the base and head commits that get a PR ready for GitHub to merge."""
    return f"Stacktool-Landing: v1 by={login}"


def prepared_by(message: Message) -> str | None:
    found = next(filter(None, map(_PREPARED.match, message.lines)), None)
    return parse_fields(found[1]).get("by") if found else None


def waivers(message: Message) -> list[str]:
    lead = f"{WAIVED}: "
    return [line.removeprefix(lead).strip() for line in message.lines if line.startswith(lead)]
