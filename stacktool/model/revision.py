"""The `Differential Revision:` field of a commit message or a PR body."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from stacktool.model.fields import Label, Segment, parse_segments, without_segments
from stacktool.model.revision_id import parse_revisions
from stacktool.model.text import normalize


@dataclass(frozen=True)
class RevisionField:
    id: str
    value: str  # bare, a URL or a Markdown link
    spelling: str  # the whole field as it was written

    @classmethod
    def of(cls, value: str) -> Self:
        return cls(parse_revisions(value)[0], value, f"{Label.REVISION}: {value}")


def revision_fields(segments: Iterable[Segment]) -> list[RevisionField]:
    return [
        RevisionField(revision, segment.value, normalize(segment.text))
        for segment in segments
        if segment.label is Label.REVISION
        for revision in parse_revisions(segment.value)
    ]


def without_revisions(text: str, keep: int = 0) -> str:
    """A text that has no title, without its revision fields except for the first `keep`."""
    fields = [part for part in parse_segments(text, has_title=False) if revision_fields([part])]
    return without_segments(text, fields[keep:])
