"""A file's lines as the preprocessor sees them: spliced, and without comments."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stacktool.revert.guards.hunk import LineSpan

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
