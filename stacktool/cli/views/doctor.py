"""The findings of `doctor`, each with what to do about it."""

import re
from collections import Counter
from collections.abc import Iterator

import click

from stacktool.cli.terminal import Terminal, inert
from stacktool.model.words import counted, listed
from stacktool.onboarding.doctor import Diagnosis
from stacktool.onboarding.findings import Finding, State

# The mark, its stand-in where the terminal lacks Unicode, and its colour.
_MARKS = {
    State.OK: ("✓", "+", "green"),
    State.ADVICE: ("!", "!", "yellow"),
    State.FAILED: ("✗", "x", "red"),
    State.SKIPPED: ("-", "-", None),
}
_WORD = re.compile(r"(?:`[^`]+`|\S)+")
_COMMAND = re.compile(r"`[^`]+`")


def show_diagnosis(terminal: Terminal, diagnosis: Diagnosis, *, as_json: bool) -> None:
    states = Counter(each.state for findings in diagnosis.values() for each in findings)
    if as_json:
        rows = [{"check": name, **f._asdict()} for name, found in diagnosis.items() for f in found]
        terminal.show_json({"ok": not states[State.FAILED], "findings": rows})
        return
    width = max(map(len, diagnosis)) + 2
    lines = [
        line
        for name, findings in diagnosis.items()
        for place, finding in enumerate(findings)
        for line in _lines(terminal, ("" if place else name).ljust(width), finding)
    ]
    terminal.show_lines([*lines, "", _summary(states)])


def _lines(terminal: Terminal, heading: str, finding: Finding) -> Iterator[str]:
    glyph, plain, colour = _MARKS[finding.state]
    mark = click.style(glyph if terminal.out.encoding.startswith("utf") else plain, fg=colour)
    indent = " " * (len(heading) + 2)
    room = terminal.width and terminal.width - len(indent)
    for place, line in enumerate(_wrapped(finding.message, room)):
        lead = indent if place else f"{click.style(heading, bold=True)}{mark} "
        yield lead + click.style(line, dim=finding.state is State.SKIPPED or None)
    for place, line in enumerate(_wrapped(finding.hint or "", room and room - len("hint: "))):
        lead = " " * len("hint: ") if place else click.style("hint: ", dim=True)
        yield indent + lead + _COMMAND.sub(lambda found: click.style(found[0], fg="cyan"), line)


def _wrapped(text: str, room: int | None) -> list[str]:
    """Never inside a command, which would then not survive being copied."""
    lines: list[str] = []
    for paragraph in inert(text).splitlines():
        for place, word in enumerate(_WORD.findall(paragraph)):
            if place and (room is None or len(lines[-1]) + 1 + len(word) <= room):
                lines[-1] += f" {word}"
            else:
                lines.append(word)
    return lines


def _summary(states: Counter[State]) -> str:
    nouns = {State.FAILED: "failure", State.ADVICE: "suggestion", State.SKIPPED: "skipped check"}
    counts = listed(counted(states[state], noun) for state, noun in nouns.items() if states[state])
    if states[State.FAILED]:
        return click.style(f"{counts}.", fg="red", bold=True)
    return f"No failures, {counts}." if counts else click.style("All is well.", fg="green")
