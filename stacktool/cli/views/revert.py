"""What `revert`, `reland` and `backport` made."""

from collections.abc import Iterable, Iterator
from dataclasses import asdict

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.cli.views.fitting import cut, hanging, room_beside
from stacktool.model.text import readable
from stacktool.model.words import counted, listed
from stacktool.revert.dependents import Dependent
from stacktool.revert.outcome import RevertOutcome, RevertRow

_MARGIN = " " * 11
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_MOST_DEPENDENTS_NAMED = 12


def show_outcome(terminal: Terminal, outcome: RevertOutcome, *, as_json: bool) -> None:
    reverted = {made.note.commit for made in outcome.changes if made.note}
    left = [each for each in outcome.dependents if each.original.commit.oid not in reverted]
    if as_json:
        dependents = [_dependent_json(each, each not in left) for each in outcome.dependents[::-1]]
        more = {"dependents": dependents, "notes": outcome.notes, "dry_run": terminal.dry_run}
        terminal.show_json({"changes": list(map(_change_json, outcome.changes)), **more})
    else:
        terminal.show_lines(
            [line for made in outcome.changes[::-1] for line in _lines(terminal, made)]
        )
    if left:
        terminal.note(_about_dependents(left))
    for note in outcome.notes:
        terminal.note(note)
    if terminal.dry_run:
        terminal.note("This was a dry run. Nothing was changed.")
    elif outcome.next_command:
        first = "Adjust the files" if outcome.changes[-1].action == "editing" else "Test it"
        terminal.say("next", None, f"{first}, then run `{outcome.next_command}`.")


def diff_lines(lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        is_heading = line.startswith(("diff --git ", "--- a/", "+++ b/", "--- /dev/", "+++ /dev/"))
        colour = None if is_heading else _DIFF_COLOURS.get(line[:1])
        yield click.style(inert(readable(line)), fg=colour, bold=is_heading or None)


def _lines(terminal: Terminal, made: RevertRow) -> Iterator[str]:
    change, scope = made.change, made.note.scope if made.note else None
    name = f"#{change.pr}" if change.pr else (change.commit or "")[:10]
    room = room_beside(terminal.width, len(_MARGIN))
    words = cut("  ".join(filter(None, [name, change.title])), room)
    is_done = made.action != "unchanged"
    would = "would land" if made.action == "landed" else "would make"
    action = would if terminal.dry_run and is_done else made.action
    yield (
        click.style(action.ljust(len(_MARGIN)), fg="green" if is_done else None, bold=is_done)
        + words
    )
    if change.url:
        yield _MARGIN + click.style(inert(change.url), dim=True)
    if scope and not scope.is_whole and made.hunks:
        where = f", {inert(scope.guards.words)}" if scope.guards else ""
        yield f"{_MARGIN}undoes {len(scope.hunks)} of {counted(scope.of, 'hunk')}{where}"
    if made.action == "editing" and made.hunks:
        paths = dict.fromkeys(hunk.rpartition(":")[0] for hunk in made.hunks)
        yield _MARGIN + hanging(f"in {listed(paths)}", len(_MARGIN), terminal.width)
    for file in made.guards:
        widened = ", widened to be sound" if file.widened else ""
        words = f"{file.path}: {file.syntax} guard on `{file.condition}`{widened}"
        yield _MARGIN + hanging(words, len(_MARGIN), terminal.width)
    if made.preview:
        yield ""
        yield from (f"    {inert(line)}".rstrip() for line in made.preview.message.split("\n"))
        yield from diff_lines(line.removesuffix("\r") for line in made.preview.diff.split("\n"))


def _about_dependents(left: list[Dependent]) -> str:
    lines = [f"  - {later.label} {why}" for later, why in left[:_MOST_DEPENDENTS_NAMED]]
    lines += [f"  - and {len(left) - len(lines)} more"] * (len(left) > len(lines))
    heading = f"This leaves in place {counted(len(left), 'later change')} that may need it:"
    return "\n".join([heading, *lines, "--with-dependents reverts those too."])


def _change_json(made: RevertRow) -> dict[str, object]:
    note, shown = made.note, made.preview
    return asdict(made.change) | {
        "action": made.action,
        "original": note and {"commit": note.commit, "pr": note.pr, "revision": note.revision},
        "partial": note.is_partial if note and note.scope else None,
        "hunks": made.hunks,
        "guards": [file._asdict() for file in made.guards],
        "message": shown and shown.message,
        "diff": shown and readable(shown.diff),
    }


def _dependent_json(dependent: Dependent, is_reverted: bool) -> dict[str, object]:
    later = dependent.original
    names = {
        "commit": later.commit.oid,
        "title": later.title,
        "pr": later.pr,
        "revision": later.revision,
    }
    return names | {"reason": dependent.why, "reverted": is_reverted}
