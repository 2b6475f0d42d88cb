"""Changes, one to a line, with the title cut to fit the terminal."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, NamedTuple

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import cells, cut, room_beside

if TYPE_CHECKING:
    from stacktool.review.outcome import ReviewOutcome

_ACTION_COLOURS = {"changes-requested": "red", "unchanged": None, "skipped": None}


class RowText(NamedTuple):
    """The words of one row of a table."""

    lead: str  # inert already, apart from its `click.style`
    title: str
    remark: str = ""
    colour: str | None = None


def aligned(terminal: Terminal, lines: Sequence[RowText]) -> list[str]:
    """The notes stand in a column after the titles."""
    titles = [" ".join(inert(line.title).split()) for line in lines]
    others = (len(click.unstyle(line.lead)) + len(line.remark) + 4 for line in lines)
    room = room_beside(terminal.width, max(others, default=0))
    titles = [cut(title, room) for title in titles]
    width = max(map(cells, titles), default=0)
    drawn = []
    for line, title in zip(lines, titles, strict=True):
        remark = click.style(inert(line.remark), fg=line.colour, dim=line.colour is None)
        rest = f"{' ' * (width - cells(title))}  {remark}" if line.remark else ""
        drawn.append(f"{line.lead}  {title}{rest}")
    return drawn


def show_outcome(
    terminal: Terminal,
    outcome: "ReviewOutcome",
    *,
    as_json: bool,
    more_json: Mapping[str, object] | None = None,
    last_line: str | None = None,
) -> None:
    if as_json:
        changes = [
            asdict(row.change)
            | {"action": row.action, "version": row.version, "reason": row.reason}
            for row in outcome.rows
        ]
        more = {"notes": outcome.notes, "dry_run": terminal.dry_run, **(more_json or {})}
        terminal.show_json({"changes": changes, **more})
    else:
        terminal.show_lines([*_outcome_lines(terminal, outcome), *filter(None, [last_line])])
    for note in outcome.notes:
        terminal.note(note)
    if terminal.dry_run:
        terminal.note("This was a dry run. Nothing was changed.")


def _outcome_lines(terminal: Terminal, outcome: "ReviewOutcome") -> list[str]:
    """Top first, like `git log`."""
    rows = outcome.rows[::-1]
    names = [
        " ".join([f"#{row.change.pr or '-'}", *([f"v{row.version}"] if row.version else [])])
        for row in rows
    ]
    action_width = max((len(row.action) for row in rows), default=0)
    lines = []
    for row, name in zip(rows, names, strict=True):
        colour = _ACTION_COLOURS.get(row.action, "green")
        words = row.action.replace("-", " ").ljust(action_width)
        lead = click.style(words, fg=colour, dim=colour is None) + "  "
        lead += click.style(name.ljust(max(map(len, names))), bold=True)
        lines.append(RowText(lead, row.change.title, f"({row.reason})" if row.reason else ""))
    return aligned(terminal, lines)
