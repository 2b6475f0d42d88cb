"""Where a directive can stand in C or C++."""

from collections.abc import Iterator
from itertools import pairwise

from stacktool.revert.guards.cpp.tokens import SplicedLine, logical_lines
from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.nesting import Nesting, Role, Tag
from stacktool.revert.guards.source import Source

_ROLES = {
    **dict.fromkeys(["if", "ifdef", "ifndef"], Role.OPENS),
    **dict.fromkeys(["elif", "elifdef", "elifndef", "else"], Role.DIVIDES),
    "endif": Role.CLOSES,
}
# A comma counts, so that one row of a table or an enum can be guarded alone.
_ENDS_STATEMENT = frozenset(";{},:")
_NEEDS_MORE = frozenset("=+-*/%&|^<?.!~[")
_CONTINUES = frozenset("=+-*/%&|^<>?.:;(]")


def outline(source: Source) -> Nesting:
    lines = list(logical_lines(source.lines))
    tags = [
        Tag(_ROLES[word], word, line.span) for line in lines if (word := line.directive) in _ROLES
    ]
    unbroken = [*(line.span for line in lines), *_parentheses(lines), *_continued(lines)]
    return Nesting(len(source.lines), tags, unbroken)


def _parentheses(lines: list[SplicedLine]) -> Iterator[LineSpan]:
    """Any of them may hold a macro's arguments, among which a directive is undefined."""
    opened: list[int] = []
    at_each_if: list[list[int]] = []
    for line in lines:
        role = _ROLES.get(line.directive or "")
        if role is Role.OPENS:
            at_each_if.append(opened.copy())
        elif role is Role.DIVIDES and at_each_if:
            # Each arm may open the same call in its own way, to be closed once after them all.
            yield from (LineSpan(start, line.span.end) for start in opened[len(at_each_if[-1]) :])
            opened = at_each_if[-1].copy()
        elif role is Role.CLOSES and at_each_if:
            at_each_if.pop()
        elif line.directive is None:
            for token in line.tokens:
                if token == "(":
                    opened.append(line.span.start)
                elif token == ")" and opened:
                    yield LineSpan(opened.pop(), line.span.end)


def _continued(lines: list[SplicedLine]) -> Iterator[LineSpan]:
    """Statements that go on in the next line. A macro's name must not be parted from its `(`."""
    for above, below in pairwise(line for line in lines if line.tokens):
        if above.directive is None and below.directive is None:
            last, first = above.tokens[-1], below.tokens[0]
            are_strings = last.endswith('"') and first.endswith('"')
            if (
                last in _NEEDS_MORE
                or are_strings
                or (first in _CONTINUES and last not in _ENDS_STATEMENT)
            ):
                yield above.span.covering(below.span)
