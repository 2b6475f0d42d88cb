"""A list of changes and what happened to each."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict

import click

from stacktool.changes.summary import Report, ReportRow
from stacktool.cli.terminal import Terminal, inert

_QUIET_ACTIONS = ("unchanged", "skipped")


def show_report(
    terminal: Terminal,
    report: Report,
    *,
    as_json: bool,
    more_json: Mapping[str, object] | None = None,
) -> None:
    if as_json:
        changes = [
            asdict(entry.change) | {"action": entry.action, "reason": entry.reason}
            for entry in report.changes
        ]
        extra = {"notes": report.notes, "dry_run": terminal.dry_run, **(more_json or {})}
        terminal.show_json({"changes": changes, **extra})
    else:
        show_changes(terminal, report)
    show_notes(terminal, report)


def show_changes(terminal: Terminal, report: Report) -> None:
    """Top first, like `git log`."""
    width = max((len(_number(entry)) for entry in report.changes), default=0)
    entries = reversed(report.changes)
    terminal.show_lines([line for e in entries for line in _lines(e, width, terminal.width)])


def show_notes(terminal: Terminal, report: Report) -> None:
    for note in report.notes:
        terminal.note(note)
    if terminal.dry_run:
        terminal.note("This was a dry run. Nothing was changed.")


def _number(entry: ReportRow) -> str:
    return f"#{entry.change.pr}" if entry.change.pr else "-"


def _lines(entry: ReportRow, number_width: int, room: int | None) -> Iterator[str]:
    change, is_quiet = entry.change, entry.action in _QUIET_ACTIONS
    action, number = f"{entry.action:<10}", f"{_number(entry):<{number_width}}  "
    revision = f"{inert(change.revision)}  " if change.revision else ""
    title, reason = inert(change.title), f" ({inert(entry.reason)})" if entry.reason else ""
    if room is not None:
        title = _shortened(title, room - len(action + number + revision + reason))
    colour = "green" if entry.action == "created" else "yellow"
    yield (
        (click.style(action, dim=True) if is_quiet else click.style(action, colour, bold=True))
        + click.style(number, bold=True)
        + (revision and click.style(revision, "magenta"))
        + title
        + (reason and click.style(reason, dim=True))
    )
    if change.url and entry.action in ("created", "updated", "closed", "linked"):
        yield click.style(" " * (number_width + 12) + inert(change.url), dim=True)


def _shortened(title: str, room: int) -> str:
    """Only a terminal needs rich, which takes longer to load than all of our planning."""
    from rich.text import Text

    text = Text(title.expandtabs())
    text.truncate(max(room, 1), overflow="ellipsis")
    return text.plain
