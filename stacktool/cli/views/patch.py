"""Diffs, coloured here rather than by git, so that no escape in a file passes for git's own."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from stacktool.cli import pager
from stacktool.cli.invocation import Invocation
from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import cut
from stacktool.git.runner import decode
from stacktool.model.text import readable

if TYPE_CHECKING:
    from stacktool.review.diff import DiffResult, Patch

_HUNK_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def is_for_reading(terminal: Terminal) -> bool:
    return sys.stdout.isatty() or terminal.has_colour(sys.stdout)


def show_diff(invocation: Invocation, diff: "DiffResult", *, as_json: bool) -> None:
    terminal = invocation.terminal
    if as_json:
        terminal.show_json({"changes": list(map(_as_json, diff.patches)), "notes": diff.notes})
    elif is_for_reading(terminal):
        width = terminal.width
        lines = [line for patch in diff.patches if patch.text for line in _section(patch, width)]
        pager.page(invocation, "diff", lines[:-1])
    else:
        terminal.stop()
        pager.write_exactly(b"".join(patch.text for patch in diff.patches))
    for note in diff.notes:
        terminal.note(note)


def patch_lines(text: bytes) -> Iterator[str]:
    """For a patch, or a log with patches in it."""
    in_header = in_hunk = False
    for line in inert(decode(text)).split("\n")[: -1 if text.endswith(b"\n") else None]:
        in_hunk = line.startswith("@@") or (in_hunk and line.startswith(("+", "-", " ", "\\")))
        in_header = line.startswith("diff --") or (in_header and bool(line) and not in_hunk)
        if in_hunk and line[0] in _HUNK_COLOURS:
            yield click.style(line, fg=_HUNK_COLOURS[line[0]])
        elif in_header:
            yield click.style(line, bold=True)
        else:
            yield click.style(line, fg="yellow") if line.startswith("commit ") else line


def _section(patch: "Patch", width: int | None) -> Iterator[str]:
    change = patch.change
    name = f"#{change.pr}" if change.pr else (change.commit or "")[:10]
    end = f"v{patch.end}" if patch.end else "local"
    span = f"v{patch.start} -> {end}" if patch.start else end
    yield click.style(cut(f"{name}  {span}  {change.title}", width), fg="yellow", bold=True)
    yield from patch_lines(patch.text)
    yield ""


def _as_json(patch: "Patch") -> dict[str, object]:
    return asdict(patch.change) | {
        "from": patch.start,
        "to": patch.end,
        "files": list(map(readable, patch.files)),
        "conflicts": list(map(readable, patch.conflicts)),
        "patch": readable(decode(patch.text)),
    }
