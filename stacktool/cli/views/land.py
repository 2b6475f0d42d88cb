"""What landed, what did not and why, and the commits of a dry run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import cut, room_beside, wrap
from stacktool.cli.views.notes import gathered
from stacktool.cli.views.plan import show_plan
from stacktool.land.outcome import LANDED, SKIPPED, Landed, LandRow, StoppedError, blocker_lines
from stacktool.plan.apply import describe

if TYPE_CHECKING:
    from stacktool.bot.land_auto import AutoLandResult

_KEEPERS = {"bot": "The bot", "github": "GitHub's auto-merge"}
_LATER_STEPS = {
    "merge": "one by one: update, point at {trunk}, await checks, have GitHub squash",
    "external": "wait until the changes appear on {trunk}",
}


@contextmanager
def reporting_stops(dry_run: bool) -> Iterator[None]:
    """With --json, a failure also lists each PR with its blockers."""
    try:
        yield
    except StoppedError as stopped:
        stopped.error.more_json = landed_json(stopped.outcome, dry_run)
        raise stopped.error from stopped.__cause__


def show_landed(terminal: Terminal, landed: Landed, *, as_json: bool, dry_run: bool) -> None:
    if as_json:
        terminal.show_json(landed_json(landed, dry_run))
    else:
        shown = [entry for entry in reversed(landed.entries) if entry.action != SKIPPED]
        width = max((len(entry.name) for entry in shown), default=0)
        terminal.show_lines([s for e in shown for s in _lines(terminal, e, width, dry_run)])
        show_plan(terminal, _plan(landed) if dry_run else ())
    for note in gathered(landed.notes):
        terminal.note(note)
    if left := blocker_lines(landed.entries):
        terminal.note("\n".join(["The rest of the stack is not ready.", *left]))
    actions = {entry.action for entry in landed.entries}
    if dry_run:
        terminal.note("This was a dry run. Nothing was changed.")
    elif landed.entries and LANDED not in actions:
        terminal.note(f"That has landed on {landed.trunk} already.")


def show_left(terminal: Terminal, left: "AutoLandResult", *, as_json: bool, dry_run: bool) -> None:
    if as_json:
        terminal.show_json(landed_json(left.report, dry_run) | {"auto": left.keeper})
    elif left.keeper is None:
        show_landed(terminal, left.report, as_json=False, dry_run=dry_run)
    else:
        verb = "would land" if dry_run and left.is_new else "will land"
        lead = f"{_KEEPERS[left.keeper]} {verb} this when it is ready: {left.url}"
        waits = blocker_lines(left.report.entries)
        terminal.show_lines([part for line in [lead, *waits] for part in _hung(terminal, line)])
    if left.keeper and not left.is_new:
        terminal.note("That had been asked for already.")
    elif left.keeper and dry_run:
        terminal.note("This was a dry run. Nothing was changed.")
    elif left.keeper == "github":
        terminal.note("GitHub keeps that on after a writer's push, and applies only its own rules.")


def landed_json(landed: Landed, dry_run: bool) -> dict[str, object]:
    changes = [
        asdict(entry.change)
        | {
            "action": entry.action,
            "blockers": [blocker.words for blocker in entry.blockers],
            "cures": [blocker.cure for blocker in entry.blockers],
            "author": entry.author,
            "message": entry.message,
        }
        for entry in landed.entries
    ]
    return {
        "changes": changes,
        "trunk": landed.trunk,
        "via": landed.route,
        "notes": landed.notes,
        "dry_run": dry_run,
        "plan": _plan(landed) if dry_run else None,
    }


def _hung(terminal: Terminal, line: str) -> list[str]:
    first, *rest = wrap(line, room_beside(terminal.width, 4))
    return [first, *(f"    {more}" for more in rest)]


def _plan(landed: Landed) -> list[str]:
    is_due = any(entry.action == LANDED for entry in landed.entries)
    later = _LATER_STEPS.get(landed.route or "", "") if is_due else ""
    first = [] if later and landed.route == "merge" else describe(landed.planned)
    return [*first, *([later.format(trunk=landed.trunk)] if later else [])]


def _lines(terminal: Terminal, entry: LandRow, width: int, dry_run: bool) -> Iterator[str]:
    change, is_new = entry.change, entry.action == LANDED
    verb = ("would land" if dry_run else "landed") if is_new else "was landed"
    parts = [
        click.style(f"{verb:<10}", fg="green" if is_new else None, bold=is_new, dim=not is_new),
        click.style(f"{entry.name:<{width}}", bold=True),
        *(
            [click.style(change.commit[:10], fg="yellow")]
            if change.commit and not (dry_run and is_new)
            else []
        ),
        *([click.style(change.revision, fg="magenta")] if change.revision else []),
    ]
    lead = "  ".join(parts)
    yield f"{lead}  {cut(change.title, room_beside(terminal.width, len(click.unstyle(lead)) + 2))}"
    if dry_run and is_new and entry.message:
        yield click.style(f"  Author: {inert(entry.author or '')}", dim=True)
        yield ""
        yield from (f"    {line}".rstrip() for line in inert(entry.message).split("\n"))
