"""Where git finds the trailers of a message."""

import re
from collections.abc import Sequence

from stacktool.model.text import is_blank

TRAILER = re.compile(r"([A-Za-z0-9-]+)[ \t]*:")
# Trailers such as `Co-authored-by`, which belong to the commit and not to its prose.
CREDIT = re.compile(
    r"(?:(?:signed-off|co-authored|reviewed|acked|tested|reported)-by|change-id)[ \t]*:"
    r"|[a-z-]{1,40}-by[ \t]*:(?=.*@)",
    re.IGNORECASE,
)

_WRITTEN_BY_GIT = ("Signed-off-by: ", "(cherry picked from commit ")


def title_line(lines: Sequence[str]) -> int:
    return next((number for number, line in enumerate(lines) if not is_blank(line)), 0)


def last_paragraph(lines: Sequence[str]) -> range:
    """Empty, but still placed at the end of the text, if that paragraph is the title's."""
    end = len(lines)
    while end and is_blank(lines[end - 1]):
        end -= 1
    start = end
    while start and not is_blank(lines[start - 1]):
        start -= 1
    return range(start if start > title_line(lines) else end, end)


def trailer_block(lines: Sequence[str]) -> range:
    """The last paragraph, if git would read trailers from it."""
    paragraph = last_paragraph(lines)
    if not paragraph or lines[paragraph.start][0] in " \t":
        return range(0)
    entries = [lines[number] for number in paragraph if lines[number][0] not in " \t"]
    trailers = sum(bool(TRAILER.match(e) or e.startswith(_WRITTEN_BY_GIT)) for e in entries)
    has_git_trailer = any(entry.startswith(_WRITTEN_BY_GIT) for entry in entries)
    if trailers == len(entries) or (has_git_trailer and trailers * 4 >= len(entries)):
        return paragraph
    return range(0)


def credit_lines(lines: Sequence[str]) -> list[int]:
    numbers: list[int] = []
    for number in last_paragraph(lines):
        continues = lines[number][0] in " \t" and numbers[-1:] == [number - 1]
        if continues or CREDIT.match(lines[number]):
            numbers.append(number)
    return numbers
