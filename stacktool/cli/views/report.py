"""A list of changes and what happened to each."""

from collections.abc import Mapping
from dataclasses import asdict

from stacktool.cli.terminal import Terminal, inert
from stacktool.stack.summary import Acted, Report

_ACTION_STYLES = {"created": "bold green", "unchanged": "dim", "skipped": "dim"}


def show_report(
    terminal: Terminal,
    report: Report,
    *,
    as_json: bool,
    dry_run: bool,
    more_json: Mapping[str, object] | None = None,
) -> None:
    if as_json:
        changes = [
            asdict(entry.change) | {"action": entry.action, "reason": entry.reason}
            for entry in report.changes
        ]
        extra = {"notes": report.notes, "dry_run": dry_run, **(more_json or {})}
        terminal.show_json({"changes": changes, **extra})
    else:
        show_changes(terminal, report)
    show_notes(terminal, report, dry_run)


def show_changes(terminal: Terminal, report: Report) -> None:
    """Top first, like `git log`."""
    width = max((len(_number(entry)) for entry in report.changes), default=0)
    for entry in reversed(report.changes):
        _show_change(terminal, entry, width)


def show_notes(terminal: Terminal, report: Report, dry_run: bool) -> None:
    for note in report.notes:
        terminal.note(note)
    if dry_run:
        terminal.note("This was a dry run. Nothing was changed.")


def _number(entry: Acted) -> str:
    return f"#{entry.change.pr}" if entry.change.pr else "-"


def _show_change(terminal: Terminal, entry: Acted, width: int) -> None:
    from rich.text import Text

    change = entry.change
    line = Text.assemble(
        (f"{entry.action:<10}", _ACTION_STYLES.get(entry.action, "bold yellow")),
        (f"{_number(entry):<{width}}  ", "bold"),
        (f"{change.revision}  " if change.revision else "", "magenta"),
        inert(change.title),
    )
    reason = Text(f" ({inert(entry.reason)})" if entry.reason else "", "dim")
    if terminal.out.is_terminal:
        line.truncate(terminal.out.width - len(reason), overflow="ellipsis")
    terminal.show(line + reason)
    if change.url and entry.action in ("created", "updated", "closed", "linked"):
        terminal.show(Text(" " * (width + 12) + inert(change.url), "dim"))
