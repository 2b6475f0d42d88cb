"""Personal settings, and what was done to one."""

from collections.abc import Sequence

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import hanging
from stacktool.git.settings import LOCAL
from stacktool.setup.config import SettingEdit, SettingValue


def show_listing(terminal: Terminal, values: Sequence[SettingValue], *, as_json: bool) -> None:
    if as_json:
        terminal.show_json({"settings": [value._asdict() for value in values]})
        return
    width = max(len(value.key) for value in values) + 2
    lines = []
    for key, value, source, about in sorted(values, key=lambda each: each.value is None):
        name = inert(key).ljust(width)
        if value is None:
            words = hanging(f"not set: {about}", width, terminal.width)
            lines.append(click.style(name + words, dim=True))
        else:
            origin = inert(f"{source}; {about}" if value == "***" else source or "")
            shown = inert(value) or "''"
            lines.append(f"{name}{click.style(shown, bold=True)}  ({origin})")
    terminal.show_lines(lines)


def show_value(terminal: Terminal, value: SettingValue, *, as_json: bool) -> None:
    if as_json:
        terminal.show_json(value._asdict())
    else:
        terminal.show_lines([inert(value.value or "")])


def show_edited(terminal: Terminal, edited: SettingEdit, *, as_json: bool) -> None:
    if as_json:
        terminal.show_json(edited._asdict() | {"dry_run": terminal.dry_run})
    else:
        terminal.show_lines([inert(_sentence(edited))])
    for note in edited.notes:
        terminal.note(note)
    if terminal.dry_run:
        terminal.note("This was a dry run. Nothing was changed.")


def _sentence(edited: SettingEdit) -> str:
    where = "for this clone" if edited.scope == LOCAL else "for all your clones"
    if edited.value is not None:
        verb = "is already" if edited.action == "unchanged" else "is now"
        return f"{edited.key} {verb} {edited.value or 'empty'} {where}."
    if edited.action == "unchanged":
        return f"There is no {edited.key} to remove."
    return f"{edited.key} is no longer set {where}."
