"""Moves lines into a block and out again. Blank lines and the insides of strings stay."""

from collections.abc import Callable

from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.python.outline import Outline


def indented(outline: Outline, span: LineSpan, indent: str, step: str) -> list[str]:
    def shift(line: str) -> str:
        return indent + step + line[len(indent) :] if line.startswith(indent) else step + line

    return _shifted(outline, span, shift)


def dedented(outline: Outline, span: LineSpan, indent: str) -> list[str]:
    """`span` is a block of a statement that has this indent."""
    first = outline.statement_from(span.start)
    inner = first.indent if first else indent

    def shift(line: str) -> str:
        if line.startswith(inner):
            return indent + line[len(inner) :]
        return line.removeprefix(inner[len(indent) :])

    return _shifted(outline, span, shift)


def _shifted(outline: Outline, span: LineSpan, shift: Callable[[str], str]) -> list[str]:
    lines = []
    for at, line in enumerate(span.of(outline.source.lines), span.start):
        if at not in outline.inside_strings and not line.isspace():
            # Python counts an indent from the last form feed.
            text = line.lstrip("\f")
            line = line.removesuffix(text) + shift(text)
        lines.append(line)
    return lines
