"""What each guard syntax provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from stacktool.revert.guards.hunk import GuardHunk, LineSpan
from stacktool.revert.guards.source import Source
from stacktool.revert.guards.values import Guard, UnsoundError

_Outline = TypeVar("_Outline")


@dataclass(frozen=True)
class Conditional:
    """An `if` that looks like a guard: it tests the condition or its negation, and no more."""

    span: LineSpan
    markers: tuple[int, ...]  # its own lines: `if`, then `else` and `endif` where it has them
    is_negated: bool
    first: list[str]  # each side as it would read without the guard
    second: list[str]

    def side(self, on_platform: bool) -> list[str]:
        return self.first if on_platform != self.is_negated else self.second


class FileVersions(ABC):
    """Today's file and the reverted one, and where a guard can stand in both."""

    def __init__(self, today: Source, reverted: Source) -> None:
        self.today = today
        self.reverted = reverted

    @abstractmethod
    def needed(self, hunk: GuardHunk) -> GuardHunk:
        """What each side must cover at least. The hunk itself if it is sound."""

    def keeps_apart(self, gap: LineSpan) -> bool:
        """Whether the hunks above and below these lines of today's can have a guard each."""
        return gap.size > 0

    def guarded_part(self, hunk: GuardHunk) -> GuardHunk:
        """The part of a sound hunk that goes into its guard. For the rest, today's lines stay."""
        return hunk

    @abstractmethod
    def sides(self, hunk: GuardHunk) -> tuple[list[str], list[str]]:
        """Today's lines and the reverted ones, as they read inside the guard."""

    def indent(self, hunk: GuardHunk, body: Sequence[str]) -> str:
        """For the guard's own lines, given the lines between them."""
        return ""


class Dialect(ABC):
    """How one language writes a guard, finds it again and proves it."""

    otherwise: str
    closing: str | None

    def __init__(self, guard: Guard, condition: str) -> None:
        self.guard = guard
        self.condition = condition

    @abstractmethod
    def names(self) -> list[str]:
        """The names that the condition uses. Raises ConditionError if it is malformed."""

    @abstractmethod
    def opening(self, is_negated: bool) -> str: ...

    @abstractmethod
    def versions(self, today: Source, reverted: Source) -> FileVersions: ...

    @abstractmethod
    def conditionals(self, source: Source) -> list[Conditional]: ...

    @abstractmethod
    def prove(self, guarded: Source, openings: Mapping[int, int], versions: FileVersions) -> None:
        """Reads the result afresh, resolves its guards both ways and compares.

        `openings` has the index of each guard's first line, and its hunk's line in today's file.
        """

    def polarities(self) -> dict[str, bool]:
        """Whether the condition is negated, by each opening line without its spaces."""
        return {
            without_spaces(self.opening(is_negated)): is_negated for is_negated in (False, True)
        }


def without_spaces(line: str) -> str:
    return "".join(line.split())


def outline_both(
    outline: Callable[[Source], _Outline], today: Source, reverted: Source
) -> tuple[_Outline, _Outline]:
    first = outline(today)
    try:
        return first, outline(reverted)
    except UnsoundError as error:
        raise UnsoundError(f"once reverted, {error}") from error


def resolved(
    lines: Sequence[str], conditionals: Iterable[Conditional], on_platform: bool
) -> list[str]:
    """The lines with each conditional replaced by one of its sides. They must not overlap."""
    result, at = list[str](), 0
    for conditional in sorted(conditionals, key=lambda each: each.span):
        result += [*lines[at : conditional.span.start], *conditional.side(on_platform)]
        at = conditional.span.end
    return [*result, *lines[at:]]


def mismatch(is_today: bool) -> str:
    version = "today's" if is_today else "the reverted"
    return f"a guard here would not give back {version} code"
