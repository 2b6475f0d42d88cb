"""Where a guard's tag can stand in a template."""

import re
from collections.abc import Iterator, Sequence

from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.jinja.parsing import lex
from stacktool.revert.guards.nesting import Nesting, Role, Tag
from stacktool.revert.guards.source import Source, without_ending

_BLOCKS = {"if", "for", "macro", "call", "filter", "block", "with", "autoescape", "set"}
_ROLES = {
    **dict.fromkeys(_BLOCKS, Role.OPENS),
    **dict.fromkeys(["elif", "else"], Role.DIVIDES),
    **{f"end{word}": Role.CLOSES for word in _BLOCKS},
}
LONE_TAG = re.compile(r"\s*\{%(?:(?!%\}).)*%\}\s*")


def outline(source: Source, trim_blocks: bool) -> Nesting:
    found = list(_tags(source))
    tag_ends = {span.end - 1 for span, _ in found}
    tags, unbroken = [], list(_fragile_spaces(source.lines, tag_ends, trim_blocks))
    if source.lines and source.lines[0].startswith(("#!", "<?xml")) and not trim_blocks:
        unbroken.append(LineSpan(-1, 1))  # A guard above it would render as a blank line.
    translation = 0
    for span, words in found:
        unbroken.append(span)
        word = words[0] if words else ""
        if word == "trans":
            translation = span.start
        elif word == "endtrans":
            unbroken.append(LineSpan(translation, span.end))
        elif word in _ROLES and not _is_assignment(words):
            tags.append(Tag(_ROLES[word], word, span))
    return Nesting(len(source.lines), tags, unbroken)


def _tags(source: Source) -> Iterator[tuple[LineSpan, list[str]]]:
    """Each statement with its words; each expression, comment and raw block without."""
    start, words = 0, list[str]()
    for number, kind, text in lex(source):
        if kind.endswith("_begin"):
            start, words = number - 1, []
        elif kind.endswith("_end"):
            span = LineSpan(start, number + text.rstrip().count("\n"))
            yield span, words if kind == "block_end" else []
        elif kind != "whitespace":
            words.append(text)


def _is_assignment(words: list[str]) -> bool:
    """As opposed to a `set` that captures a block, perhaps through a filter."""
    return words[0] == "set" and next((word for word in words if word in ("=", "|")), "") == "="


def _fragile_spaces(
    lines: Sequence[str], tag_ends: set[int], trim_blocks: bool
) -> Iterator[LineSpan]:
    """Boundaries at which a tag would join or part rendered lines, or change an indent."""
    filled = [at for at, line in enumerate(lines) if not line.isspace()]
    above, is_continued = -1, False
    for below in [*filled, len(lines)]:
        upper = without_ending(lines[above]) if above >= 0 else ""
        lower = lines[below] if below < len(lines) else ""
        if not LONE_TAG.fullmatch(upper):
            is_continued = upper.rstrip().endswith("\\")
        tag = upper if above in tag_ends else ""  # Plain text can end like one, as `${#}` does.
        for at in range(max(above + 1, 1), min(below + 1, len(lines))):
            before = upper[len(upper.rstrip()) :] + "\n" * min(at - above, 2)
            after = "\n" * (at < below) + lower[: len(lower) - len(lower.lstrip())]
            plain = _rendered(tag, before + after, lower, trim_blocks)
            if trim_blocks:
                tagged = _rendered(tag, before, "", True) + _rendered("", after, lower, True)
            else:
                tagged = _rendered("", "\n" + after, lower, False)
            if trim_blocks and not plain and below - above > 1:
                # Between two tags of ours, no neighbour can strip a blank line.
                tagged = "\n" + tagged
            # After a backslash even a blank line counts: it ends the macro.
            if tagged != plain and (is_continued or _shape(tagged) != _shape(plain)):
                yield LineSpan(at - 1, at + 1)
        above = below


def _rendered(upper: str, space: str, lower: str, trim_blocks: bool) -> str:
    """What is left of the white space between two lines."""
    upper, lower = upper.rstrip(), lower.lstrip()
    if upper.endswith(("-%}", "-}}", "-#}")) or lower.startswith(("{%-", "{{-", "{#-")):
        return ""
    if trim_blocks and lower.startswith(("{%", "{#")) and lower[2:3] != "+":
        space = space[: space.rfind("\n") + 1]
    if trim_blocks and upper.endswith(("%}", "#}")) and upper[-3:-2] != "+":
        space = space.removeprefix("\n")
    return space


def _shape(space: str) -> tuple[str, ...]:
    """Whether it breaks the line, and the indent that follows."""
    return space.rpartition("\n")[1:]
