"""A change's hunks in a comment, with the names that `--hunk` takes."""

from stacktool.model.markdown import code_block, code_span
from stacktool.model.words import counted
from stacktool.revert.listing import ListedHunk
from stacktool.revert.workflow import Hunks

_MOST_LINES = 16
_LONGEST_LINE = 200
_ROOM = 50_000  # A comment takes 65,536 characters.


def hunk_list(listing: Hunks) -> str:
    parts, room = [], _ROOM
    for place, hunk in enumerate(listing.hunks):
        text = _entry(hunk)
        if (room := room - len(text)) < 0:
            left = counted(len(listing.hunks) - place, "more hunk")
            parts.append(f"There is no room for {left}. Narrow the list with `--path GLOB`.")
            break
        parts.append(text)
    notes = [code_block("\n".join(listing.notes))] if listing.notes else []
    return "\n\n".join([*(parts or ["This change has no hunks."]), *notes])


def _entry(hunk: ListedHunk) -> str:
    lines = [line[:_LONGEST_LINE] for line in hunk.lines[:_MOST_LINES]]
    if cut := len(hunk.lines) - len(lines):
        lines.append(f"… and {counted(cut, 'more line')}")
    remarks = f" ({code_span(hunk.remarks)})" if hunk.remarks else ""
    heading = code_span(hunk.piece.name) + remarks
    return f"{heading}\n\n" + code_block("\n".join(lines)) if lines else heading
