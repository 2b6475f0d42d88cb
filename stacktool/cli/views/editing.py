"""What rebase, absorb and undo did."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

from stacktool.changes.summary import Report
from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import hanging
from stacktool.cli.views.report import show_changes, show_notes, show_report
from stacktool.state.journal import JournalEntry

if TYPE_CHECKING:
    from stacktool.edit.absorb import Absorbed
    from stacktool.edit.rebase import Rebased
    from stacktool.edit.undo import Undone
    from stacktool.edit.undo_history import PastCommand

_LATEST_TIME = 2**37


def show_rebased(terminal: Terminal, rebased: "Rebased | None", *, as_json: bool) -> None:
    if rebased is None:
        show_report(terminal, Report(()), as_json=as_json)
        return
    if as_json:
        more = {"trunk": rebased.trunk, "onto": rebased.commit}
        show_report(terminal, rebased.report, as_json=True, more_json=more)
        return
    lead = ("Would be on" if terminal.dry_run else "Now on") if rebased.is_moved else "Already on"
    _show(terminal, rebased.report, [f"{lead} {rebased.onto} ({rebased.commit[:10]})."])


def show_absorbed(terminal: Terminal, absorbed: "Absorbed", *, as_json: bool) -> None:
    report, left = absorbed.report, [hunk for hunk in absorbed.hunks if hunk.reason]
    if left:
        note = "Choose a commit for what stays staged with `stacktool amend TARGET`."
        report = replace(report, notes=(*report.notes, note))
    if as_json:
        more = {"hunks": [asdict(hunk) for hunk in absorbed.hunks]}
        show_report(terminal, report, as_json=True, more_json=more)
        return
    lines = [f"  {h.path}{f':{h.line}' if h.line else ''}  {h.reason}" for h in left]
    _show(terminal, report, ["", "Still staged:", *lines] if left else [])


def show_undone(terminal: Terminal, undone: "Undone", *, as_json: bool) -> None:
    entry = undone.entry
    if as_json:
        more = {"undone": entry and _as_json(entry)}
        show_report(terminal, undone.report, as_json=True, more_json=more)
        return
    verb = "Would take" if terminal.dry_run else "Took"
    lines = [f"{verb} back the {entry.command} of {_when(entry)}."] if entry else []
    _show(terminal, undone.report, lines)


def show_journal(
    terminal: Terminal,
    commands: Sequence["PastCommand"],
    upcoming: JournalEntry | None,
    *,
    as_json: bool,
) -> None:
    if as_json:
        states = (
            {"undone": command.is_undone, "next": command.entry is upcoming} for command in commands
        )
        rows = [
            _as_json(command.entry) | state for command, state in zip(commands, states, strict=True)
        ]
        terminal.show_json({"journal": rows})
        return
    if not commands:
        terminal.note("The journal is empty.")
    width = max((len(command.entry.command) for command in commands), default=0)
    lines = []
    for command in reversed(commands):
        entry = command.entry
        what = entry.words or f"{_branch(entry) or 'HEAD'}  {entry.old:.7} to {entry.new:.7}"
        line = inert(f"{_when(entry)}  {entry.command:<{width}}  {what}")
        if command.is_undone:
            line = click.style(f"{line}  (undone)", dim=True)
        elif entry is upcoming and not entry.way_back:
            line = click.style(f"{line}  (next to undo)", bold=True)
        lines.append(line)
    terminal.show_lines(lines)


def _show(terminal: Terminal, report: Report, closing: Sequence[str]) -> None:
    show_changes(terminal, report)
    terminal.show_lines([hanging(line, 4, terminal.width) for line in closing])
    show_notes(terminal, report)


def _as_json(entry: JournalEntry) -> dict[str, object]:
    return {
        "command": entry.command,
        "time": _time(entry).isoformat(),
        "branch": _branch(entry),
        "old": entry.old,
        "new": entry.new,
        "summary": entry.words,
        "way_back": entry.way_back,
    }


def _branch(entry: JournalEntry) -> str | None:
    return None if entry.ref == "HEAD" else entry.ref.removeprefix("refs/heads/")


def _time(entry: JournalEntry) -> datetime:
    return datetime.fromtimestamp(min(max(entry.time, 0), _LATEST_TIME), UTC)


def _when(entry: JournalEntry) -> str:
    return f"{_time(entry).astimezone():%Y-%m-%d %H:%M}"
