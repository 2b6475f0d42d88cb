"""A stretch of today's lines, and the reverted lines that would take its place."""

from collections.abc import Sequence
from typing import NamedTuple

from stacktool.revert.guards.diff import shared_lines


class Span(NamedTuple):
    """Lines from `start` up to `end`, counted from 0. Boundary N lies just above line N."""

    start: int
    end: int

    @property
    def size(self) -> int:
        return self.end - self.start

    def of(self, lines: Sequence[str]) -> list[str]:
        return list(lines[self.start : self.end])

    def covering(self, other: "Span") -> "Span":
        return Span(min(self.start, other.start), max(self.end, other.end))


class Hunk(NamedTuple):
    today: Span
    reverted: Span
    changed: int  # how many of its lines the diff found to differ
    origin: int  # where in today's file they began, before any widening

    @property
    def size(self) -> int:
        return self.today.size + self.reverted.size

    def over(self, today: Span, reverted: Span) -> "Hunk":
        return Hunk(today, reverted, self.changed, self.origin)

    def grown(self, up: int, down: int) -> "Hunk":
        return self.over(
            Span(self.today.start - up, self.today.end + down),
            Span(self.reverted.start - up, self.reverted.end + down),
        )

    def joined(self, other: "Hunk") -> "Hunk":
        today, reverted = self.today.covering(other.today), self.reverted.covering(other.reverted)
        return Hunk(today, reverted, self.changed + other.changed, self.origin)


def hunks_between(today: Sequence[str], reverted: Sequence[str]) -> list[Hunk]:
    hunks, x, y = [], 0, 0
    for next_x, next_y in [*shared_lines(today, reverted), (len(today), len(reverted))]:
        if changed := next_x - x + next_y - y:
            hunks.append(Hunk(Span(x, next_x), Span(y, next_y), changed, x))
        x, y = next_x + 1, next_y + 1
    return hunks
