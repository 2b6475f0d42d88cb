"""Guards for the C preprocessor: `#if`, `#else` and `#endif`, proved byte for byte."""

import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from stacktool.revert.guards.dialect import (
    Conditional,
    Dialect,
    FileVersions,
    mismatch,
    outline_both,
    resolved,
)
from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.nesting import BlockTag, NestedVersions, Nesting, TagRole
from stacktool.revert.guards.source import Source, without_ending
from stacktool.revert.guards.values import ConditionError, UnguardableError, UnsoundError

COMMENT = r"//[^\n]*|/\*.*?(?:\*/|\Z)"
# A quote that is never closed, as in `#error don't`, runs to the end of its line.
LITERAL = (
    r'(?:u8|[uUL])?(?:R"(?P<fence>[^\s()\\]{0,16})\(.*?(?:\)(?P=fence)"|\Z)'
    r"""|"(?:[^"\\\n]|\\\r?.)*+"?|'(?:[^'\\\n]|\\\r?.)*+'?)"""
)
NUMBER = r"\d(?:'?\w|\.)*"
_HEADER = r"include(?:_next)?[ \t]*<[^<>\n]*>"
_TOKEN = re.compile(rf"(?P<comment>{COMMENT})|{LITERAL}|{NUMBER}|{_HEADER}|\w+|%:|\n|\S", re.DOTALL)


class SplicedLine(NamedTuple):
    """A line as the preprocessor sees it: continuations joined, and comments removed."""

    span: LineSpan  # of physical lines; it ends past the file if nothing ends it
    tokens: list[str]

    @property
    def directive(self) -> str | None:
        if self.tokens[:1] in (["#"], ["%:"]):
            return "".join(self.tokens[1:2])
        return None


def logical_lines(lines: Sequence[str]) -> Iterator[SplicedLine]:
    pieces, ends = [], []
    for number, line in enumerate(lines, 1):
        # Compilers splice even where spaces follow the backslash.
        text = line.rstrip(" \t\f\v\r\n")
        if text.endswith("\\"):
            pieces.append(text[:-1])
        else:
            pieces.append(text + " \n")
            ends.append(number)
    start, newlines, tokens = 0, 0, list[str]()
    for found in _TOKEN.finditer("".join(pieces)):
        token = found[0]
        if token == "\n":
            yield SplicedLine(LineSpan(start, ends[newlines]), tokens)
            start, tokens = ends[newlines], []
        elif found["comment"] is None:
            tokens.append(token)
        newlines += token.count("\n")
    if start < len(lines):
        yield SplicedLine(LineSpan(start, len(lines) + 1), tokens)


_ROLES = {
    **dict.fromkeys(["if", "ifdef", "ifndef"], TagRole.OPENS),
    **dict.fromkeys(["elif", "elifdef", "elifndef", "else"], TagRole.DIVIDES),
    "endif": TagRole.CLOSES,
}
# A comma counts, so that one row of a table or an enum can be guarded alone.
_ENDS_STATEMENT = frozenset(";{},:")
_NEEDS_MORE = frozenset("=+-*/%&|^<?.!~[")
_CONTINUES = frozenset("=+-*/%&|^<>?.:;(]")


def outline(source: Source) -> Nesting:
    lines = list(logical_lines(source.lines))
    tags = [
        BlockTag(_ROLES[word], word, line.span)
        for line in lines
        if (word := line.directive) in _ROLES
    ]
    unbroken = [*(line.span for line in lines), *_parentheses(lines), *_continued(lines)]
    return Nesting(len(source.lines), tags, unbroken)


def _parentheses(lines: list[SplicedLine]) -> Iterator[LineSpan]:
    """Spans in parentheses. Any may hold a macro's arguments, where `#if` is undefined."""
    opened: list[int] = []
    at_each_if: list[list[int]] = []
    for line in lines:
        role = _ROLES.get(line.directive or "")
        if role is TagRole.OPENS:
            at_each_if.append(opened.copy())
        elif role is TagRole.DIVIDES and at_each_if:
            # Each arm may open the same call in its own way, to be closed once after them all.
            yield from (LineSpan(start, line.span.end) for start in opened[len(at_each_if[-1]) :])
            opened = at_each_if[-1].copy()
        elif role is TagRole.CLOSES and at_each_if:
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


_CONDITION_TOKEN = re.compile(
    r"""\d(?:'?\w)*|\w+|'(?:[^'\\]|\\.){1,64}'|"[^"]*"|&&|\|\||<<|>>|[<>=!]=|/[/*]|\S"""
)
_PREFIX = {"!", "~", "+", "-", "not", "compl"}
_INFIX = {*"+-*/%&|^<>", "&&", "||", "<<", ">>", "<=", ">=", "==", "!="}
_INFIX |= {"and", "or", "xor", "bitand", "bitor", "not_eq"}
_CLOSERS = {"(": ")", "?": ":"}
_INTEGER = re.compile(r"(?:0[xX][\da-fA-F']+|0[bB][01']+|\d[\d']*)[uUlLzZ]*|'.+'|true|false")


def names_in(condition: str) -> list[str]:
    tokens = deque[str](_CONDITION_TOKEN.findall(condition))
    if "//" in tokens or "/*" in tokens:
        raise ConditionError("it holds a comment")
    names, awaited, wants_operand = list[str](), [], True
    while tokens:
        token = tokens.popleft()
        if token == ("(" if wants_operand else "?"):
            awaited.append(_CLOSERS[token])
            wants_operand = True
        elif wants_operand:
            if token not in _PREFIX:
                names += _operand(token, tokens)
                wants_operand = False
        elif awaited and token == awaited[-1]:
            wants_operand = awaited.pop() == ":"
        elif token in _INFIX:
            wants_operand = True
        else:
            raise _unexpected(token)
    if awaited or wants_operand:
        raise _unfinished()
    return names


def _operand(token: str, rest: deque[str]) -> list[str]:
    if _INTEGER.fullmatch(token):
        return []
    if not token.isidentifier() or token in _INFIX:
        raise _unexpected(token)
    is_call = bool(rest) and rest[0] == "("
    arguments = _arguments(rest) if is_call else []
    if token == "defined":
        tested = [rest.popleft()] if rest and not is_call else arguments
        if len(tested) != 1 or not tested[0].isidentifier():
            raise ConditionError("`defined` takes one name")
        return tested
    if token.startswith("__has_") and is_call:  # The compiler itself answers these.
        return []
    return [token, *(word for word in arguments if word.isidentifier() and word != "defined")]


def _arguments(tokens: deque[str]) -> list[str]:
    taken, depth = [], 0
    while tokens:
        taken.append(tokens.popleft())
        depth += (taken[-1] == "(") - (taken[-1] == ")")
        if not depth:
            return taken[1:-1]
    raise _unfinished()


def _unexpected(token: str) -> ConditionError:
    return ConditionError(f"`{token}` is out of place in a preprocessor expression")


def _unfinished() -> ConditionError:
    return ConditionError("it is not a whole preprocessor expression")


# A bare macro gets parentheses too: it may expand to `a || b`.
_ONE_TERM = re.compile(r"defined\s*\(\s*\w+\s*\)|defined\s+\w+")


class CppDialect(Dialect):
    """Guards for C, C++, CUDA and HIP."""

    otherwise = "#else"
    closing = "#endif"

    def names(self) -> list[str]:
        return names_in(self.condition)

    def opening(self, is_negated: bool) -> str:
        if not is_negated:
            return f"#if {self.condition}"
        if _ONE_TERM.fullmatch(self.condition):
            return f"#if !{self.condition}"
        return f"#if !({self.condition})"

    def versions(self, today: Source, reverted: Source) -> FileVersions:
        return NestedVersions(today, reverted, outline_both(outline, today, reverted))

    def conditionals(self, source: Source) -> list[Conditional]:
        return list(outline(source).conditionals(source.lines, self.polarities()))

    def prove(self, guarded: Source, openings: Mapping[int, int], versions: FileVersions) -> None:
        found = {each.span.start: each for each in self.conditionals(guarded)}
        for at, line in openings.items():
            if at not in found:
                raise UnguardableError(line, "the preprocessor would not see a guard here")
        guards = [found[at] for at in openings]
        for is_today, expected in (True, versions.today), (False, versions.reverted):
            lines = resolved(guarded.lines, guards, is_today == self.guard.keeps_change)
            if without_ending("".join(lines)) != without_ending("".join(expected.lines)):
                raise UnsoundError(mismatch(is_today))
