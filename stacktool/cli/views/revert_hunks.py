"""A change's hunks: listed, or offered one at a time."""

import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import cut
from stacktool.cli.views.revert import diff_lines
from stacktool.errors import UsageError
from stacktool.model.text import readable
from stacktool.revert.list_hunks import Chooser, ListedHunk

if TYPE_CHECKING:
    from stacktool.revert.workflow import HunkList

_MOST_LINES_LISTED = 16
_ANSWERS = {
    "y": "revert this hunk",
    "n": "keep this hunk",
    "a": "revert this hunk and the rest of its file",
    "d": "keep this hunk and the rest of its file",
    "k": "go back one hunk",
    "q": "keep all the rest, and revert what you picked (Ctrl-C reverts nothing)",
}


def show_hunks(terminal: Terminal, listing: "HunkList", *, as_json: bool) -> None:
    original = listing.original
    if as_json:
        names = {"commit": original.commit.oid, "pr": original.pr, "revision": original.revision}
        hunks = list(map(_as_json, listing.hunks))
        terminal.show_json(
            names | {"title": original.title, "hunks": hunks, "notes": listing.notes}
        )
    else:
        lines = [click.style(cut(f"{original.name}  {original.title}", terminal.width), bold=True)]
        # Only a screen is short of room.
        most = _MOST_LINES_LISTED if terminal.width else None
        terminal.show_lines(lines + [line for hunk in listing.hunks for line in _lines(hunk, most)])
    for note in listing.notes:
        terminal.note(note)


def chooser(terminal: Terminal) -> Chooser:
    if not (sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()):
        raise UsageError(
            "-i needs a terminal.",
            "Number the hunks with --list-hunks, and name them with --hunk FILE:N.",
        )
    return partial(_choose, terminal)


def _choose(terminal: Terminal, hunks: Sequence[ListedHunk]) -> list[ListedHunk]:
    terminal.stop()
    say = partial(click.echo, err=True, color=terminal.has_colour(sys.stderr))
    picks: list[bool] = []
    while len(picks) < len(hunks):
        hunk = hunks[len(picks)]
        say("\n".join(_lines(hunk, None)))
        question = f"({len(picks) + 1}/{len(hunks)}) Revert this hunk [{','.join(_ANSWERS)},?]"
        while (
            answer := click.prompt(question, err=True, prompt_suffix="? ").strip().lower()[:1]
        ) not in _ANSWERS:
            say("\n".join(f"{key} - {meaning}" for key, meaning in _ANSWERS.items()))
        if answer == "q":
            break
        if answer == "k":
            del picks[-1:]
        else:
            rest = sum(other.piece.file == hunk.piece.file for other in hunks[len(picks) :])
            picks += [answer in "ya"] * (rest if answer in "ad" else 1)
    say("")
    return [hunk for hunk, is_picked in zip(hunks, picks, strict=False) if is_picked]


def _lines(hunk: ListedHunk, most: int | None) -> Iterator[str]:
    piece, notes = hunk.piece, hunk.notes
    yield ""
    yield f"{click.style(inert(readable(piece.name)), fg='cyan', bold=True)}  {inert(notes)}"
    yield from (f"  {line}" for line in diff_lines(hunk.lines[:most]))
    if most and len(hunk.lines) > most:
        yield click.style(f"  … and {len(hunk.lines) - most} more lines", dim=True)


def _as_json(hunk: ListedHunk) -> dict[str, object]:
    piece = hunk.piece
    return {
        "hunk": piece.name,
        "path": piece.file.path,
        "number": piece.number,
        "kind": piece.kind,
        "state": hunk.presence,
        "path_today": hunk.path_today,
        "line": piece.span.new.start + 1 if hunk.lines else None,
        "diff": "".join(f"{line}\n" for line in hunk.lines) or None,
    }
