"""A commit message. Edits leave every other byte as it was."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from stacktool.model.commits import fields
from stacktool.model.commits.fields import Label, Segment
from stacktool.model.commits.tracking import TrackingTrailers, find_tracking_groups
from stacktool.model.commits.trailers import (
    CREDIT,
    credit_lines,
    last_paragraph,
    title_line,
    trailer_block,
)
from stacktool.model.pulls.layout import POISON
from stacktool.model.revisions.field import (
    RevisionField,
    revision_fields,
    without_revision,
    without_revisions,
)
from stacktool.model.text import drop_lines, normalize, readable, split_lines

_REVERT_TITLE = re.compile(r'(?:Revert|Reapply|Back out) "|Revert D[0-9]|Partial revert ')
_REVERTED_COMMIT = re.compile(r"^This reverts commit ([0-9a-f]{7,64})", re.MULTILINE)


@dataclass(frozen=True)
class Message:
    """A commit message, parsed on demand."""

    text: str

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def segments(self) -> list[Segment]:
        return fields.parse_segments(self.text)

    @cached_property
    def tracking_groups(self) -> tuple[TrackingTrailers, ...]:
        return find_tracking_groups(self.lines)

    @cached_property
    def _title_line(self) -> int:
        return title_line(self.lines)

    @property
    def title(self) -> str:
        return readable(self.lines[self._title_line]).strip() if self.lines else ""

    @cached_property
    def description(self) -> str:
        """The prose below the title, without tracking, credit trailers or the revision."""
        prose = self.without(tracking for tracking in self.tracking_groups if tracking.is_full)
        lines = drop_lines(prose.lines, credit_lines(prose.lines))
        return normalize(without_revisions("".join(lines[self._title_line + 1 :])))

    @property
    def credits(self) -> list[str]:
        lines = self.without(
            tracking for tracking in self.tracking_groups if tracking.is_full
        ).lines
        return [lines[number].rstrip("\r\n") for number in credit_lines(lines)]

    @property
    def sign_offs(self) -> list[str]:
        return [line for line in self.credits if line.lower().startswith("signed-off-by")]

    @cached_property
    def revisions(self) -> list[RevisionField]:
        return revision_fields(self.segments)

    @property
    def is_poisoned(self) -> bool:
        return POISON in self.text

    @property
    def revert_marks(self) -> frozenset[str]:
        """What says that this commit reverts another, whose message it may quote."""
        titles = [self.title] if _REVERT_TITLE.match(self.title) else []
        return frozenset(titles + _REVERTED_COMMIT.findall(self.text))

    def quotes(self, tracking: TrackingTrailers) -> bool:
        """The trailers of a revert's own PR close its message; any others are its target's."""
        last_line = self.text.rstrip().count("\n")
        return bool(self.revert_marks) and last_line not in tracking.line_numbers

    @property
    def summary(self) -> str:
        """`Summary:` and all unlabelled prose, without any other field."""
        body = self.segments[1:]
        others = [
            s
            for s in body
            if s.label not in (None, Label.SUMMARY) or (s.lead and CREDIT.match(s.text))
        ]
        rest = fields.parse_segments(fields.without_segments(self.text, others))[1:]
        return normalize("".join(s.text[len(s.lead) :] if s.label else s.text for s in rest))

    def values(self, label: Label) -> list[str]:
        return [normalize(segment.value) for segment in self.segments if segment.label is label]

    def field(self, label: Label) -> str | None:
        return next(iter(self.values(label)), None)

    def with_field(self, label: Label, value: str | None) -> Self:
        """The message with this field set. None removes the field."""
        return type(self)(fields.with_field(self.text, label, value))

    def without_revision(self, revision: str) -> Self:
        return type(self)(without_revision(self.text, revision, has_title=True))

    def without(self, tracking_groups: Iterable[TrackingTrailers]) -> Self:
        numbers = [number for tracking in tracking_groups for number in tracking.line_numbers]
        return type(self)("".join(drop_lines(self.lines, numbers))) if numbers else self

    def with_trailers(self, trailers: Iterable[str]) -> Self:
        """Add lines so that git reads them, and those already there, as trailers."""
        added = [f"{trailer}\n" for trailer in trailers]
        if not added:
            return self
        end = last_paragraph(self.lines).stop
        above = "".join(self.lines[:end])
        above += "" if above.endswith("\n") else "\n"
        above += "" if trailer_block(self.lines) else "\n"
        return type(self)(above + "".join(added + self.lines[end:]))

    def with_title(self, title: str) -> Self:
        lines = list(self.lines) or ["\n"]
        old = lines[self._title_line]
        lines[self._title_line] = title + old[len(old.rstrip("\r\n")) :]
        return type(self)("".join(lines))

    def with_description(self, description: str, revision: str | None) -> Self:
        """Replace the prose and the revision field. Credit and tracking trailers stay."""
        tracking = [
            line
            for tracking in self.tracking_groups
            if tracking.is_full
            for line in tracking.trailers()
        ]
        title = self.lines[self._title_line].rstrip("\r\n")
        paragraphs = [part for part in (title, description, revision) if part]
        return type(self)("\n\n".join(paragraphs) + "\n").with_trailers(self.credits + tracking)
