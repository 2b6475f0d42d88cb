"""Spans of lines, and the hunks in which two versions of a file differ."""

from collections.abc import Sequence
from typing import NamedTuple

from stacktool.revert.guards.line_diff import shared_lines


class LineSpan(NamedTuple):
    """Lines from `start` up to `end`, counted from 0. Boundary N lies just above line N."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def of(self, lines: Sequence[str]) -> list[str]:
        return list(lines[self.start : self.end])

    def covering(self, other: "LineSpan") -> "LineSpan":
        return LineSpan(min(self.start, other.start), max(self.end, other.end))


class GuardHunk(NamedTuple):
    """Lines of today's file, and the reverted lines that would replace them."""

    today: LineSpan
    reverted: LineSpan
    changed: int  # how many of its lines the diff found to differ
    origin: int  # where in today's file they began, before any widening

    @property
    def size(self) -> int:
        return self.today.size + self.reverted.size

    def over(self, today: LineSpan, reverted: LineSpan) -> "GuardHunk":
        return GuardHunk(today, reverted, self.changed, self.origin)

    def grown(self, up: int, down: int) -> "GuardHunk":
        return self.over(
            LineSpan(self.today.start - up, self.today.end + down),
            LineSpan(self.reverted.start - up, self.reverted.end + down),
        )

    def joined(self, other: "GuardHunk") -> "GuardHunk":
        today, reverted = self.today.covering(other.today), self.reverted.covering(other.reverted)
        return GuardHunk(today, reverted, self.changed + other.changed, self.origin)


def hunks_between(today: Sequence[str], reverted: Sequence[str]) -> list[GuardHunk]:
    hunks, x, y = [], 0, 0
    for next_x, next_y in [*shared_lines(today, reverted), (len(today), len(reverted))]:
        if changed := next_x - x + next_y - y:
            hunks.append(GuardHunk(LineSpan(x, next_x), LineSpan(y, next_y), changed, x))
        x, y = next_x + 1, next_y + 1
    return hunks
