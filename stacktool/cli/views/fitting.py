"""Text made inert and fitted to a terminal. A room of None is a pipe, where all of it fits."""

import re
from collections.abc import Iterator

from stacktool.cli.terminal import inert

_LEAST_ROOM = 20
_WORD = re.compile(r"( *)((?:`[^`]+`|[^ ])+)")


def cells(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # Too slow to load for every command.

    return cell_len(text)


def room_beside(width: int | None, taken: int) -> int | None:
    return width and max(width - taken, _LEAST_ROOM)


def cut(text: str, room: int | None) -> str:
    text = inert(text)
    if room is None or cells(text := text.expandtabs(4)) <= room:
        return text
    text = text[: room - 1]
    while cells(text) >= room > 0:
        text = text[:-1]
    return f"{text}…"


def wrap(text: str, room: int | None) -> list[str]:
    """Never inside a word or a `command`, which would then not survive being copied."""
    if room is None:
        return inert(text).split("\n")
    lines = []
    for paragraph in inert(text).expandtabs(4).split("\n"):
        line = ""
        for gap, word in _words(paragraph.rstrip(" "), room):
            if line and cells(line + gap + word) > room:
                lines.append(line)
                line = word
            else:
                line += gap + word
        lines.append(line)
    return lines


def _words(paragraph: str, room: int) -> Iterator[tuple[str, str]]:
    """Each with the gap before it. Chinese and Japanese have no spaces, and break anywhere."""
    for gap, word in _WORD.findall(paragraph):
        can_break = cells(word) > max(room, len(word)) and "`" not in word
        first, *rest = word if can_break else [word]
        yield from [(gap, first), *(("", letter) for letter in rest)]


def hanging(text: str, indent: int, width: int | None) -> str:
    """For a line that already has `indent` columns; further lines start below them."""
    return f"\n{' ' * indent}".join(wrap(text, room_beside(width, indent)))
