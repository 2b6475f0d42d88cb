"""The `pulled` field of our trailer: the remote commits that `pull` has taken into a commit.

Content cannot show this once a conflict was settled or the lines were edited again. A submit
writes the trailer afresh, without the field.
"""

from collections.abc import Iterable

from stacktool.model.commits.message import Message
from stacktool.model.commits.tracking import ChangeTrailer, TrackingTrailers
from stacktool.model.text import parse_fields


def mark_of(oid: str) -> str:
    return oid[:12]


def pulled_marks(message: Message, tracking: TrackingTrailers) -> set[str]:
    lines = (message.lines[number].rstrip() for number in tracking.line_numbers)
    fields = (parse_fields(line).get("pulled") for line in lines if ChangeTrailer.parse(line))
    return {mark for field in fields if field for mark in field.split(",")}


def trailers_with_marks(tracking: TrackingTrailers, marks: Iterable[str]) -> list[str]:
    """`tracking` must have a `Stacktool-Change` trailer, which is its last line."""
    *others, change_trailer = tracking.trailers()
    return [*others, f"{change_trailer} pulled={','.join(sorted(marks))}"]
