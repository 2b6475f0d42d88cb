"""The `Differential Revision:` field of a commit message or a PR body."""

from collections.abc import Iterable
from typing import NamedTuple, Self

from stacktool.model.commits.fields import Label, Segment, parse_segments, without_segments
from stacktool.model.revisions.ids import parse_revisions
from stacktool.model.text import normalize


class RevisionField(NamedTuple):
    """One revision id in a `Differential Revision:` field, with its spelling."""

    id: str
    value: str  # bare, a URL or a Markdown link
    spelling: str  # the whole field as it was written

    @classmethod
    def of(cls, value: str) -> Self:
        return cls(parse_revisions(value)[0], value, f"{Label.REVISION}: {value}")

    @property
    def is_alone(self) -> bool:
        """Whether the value is one word, which names this id and no other."""
        return len(self.value.split()) == 1 and parse_revisions(self.value) == [self.id]


def revision_fields(segments: Iterable[Segment]) -> list[RevisionField]:
    fields = ((s.value, normalize(s.text)) for s in segments if s.label is Label.REVISION)
    return [
        RevisionField(revision, value, spelling)
        for value, spelling in fields
        for revision in parse_revisions(value)
    ]


def without_revisions(text: str, keep: int = 0) -> str:
    """A text that has no title, without its revision fields except for the first `keep`."""
    fields = [part for part in parse_segments(text, has_title=False) if revision_fields([part])]
    return without_segments(text, fields[keep:])


def without_revision(text: str, revision: str, *, has_title: bool) -> str:
    """Without this one id. Another that shares its field stays."""
    kept = []
    for segment in parse_segments(text, has_title=has_title):
        ids = [field.id for field in revision_fields([segment])]
        others = ", ".join(other for other in ids if other != revision)
        is_shared = revision in ids and others
        kept.append(segment.text.replace(segment.value, others) if is_shared else segment.text)
    text = "".join(kept)
    segments = parse_segments(text, has_title=has_title)
    return without_segments(
        text, [part for part in segments if any(f.id == revision for f in revision_fields([part]))]
    )
