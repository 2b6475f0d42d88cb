"""Printing. Results go to stdout; progress, notes and errors to stderr."""

import re
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

import click

if TYPE_CHECKING:
    from rich.console import Console, RenderableType
    from rich.status import Status
    from rich.text import Text

# Control characters, and those that reorder text or cannot be encoded.
_UNSAFE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_COMMAND = re.compile(r"`[^`\n]+`")
_COUNTDOWN_STEP = 30
_BAR_WIDTH = 24


def inert(text: str) -> str:
    """Escape control characters, so that text from commits and PRs cannot drive the terminal."""
    return _UNSAFE.sub(lambda found: ascii(found[0])[1:-1], text)


class Terminal:
    """The user's stdout and stderr, with colour, wrapping, a spinner and a progress bar."""

    def __init__(self, env: Mapping[str, str]) -> None:
        self._env = env
        self.dry_run = False  # then results are worded as what would happen
        self._spinner: Status | None = None
        self._activity: str | None = None  # what the spinner says when there is no bar
        self._bar_stage: str | None = None
        self._last_countdown: int | None = None

    @cached_property
    def out(self) -> "Console":
        return self._console(sys.stdout)

    @cached_property
    def err(self) -> "Console":
        return self._console(sys.stderr)

    @cached_property
    def width(self) -> int | None:
        """None where output goes to a pipe or a file, and is not wrapped."""
        is_terminal = self._is_forced or sys.stdout.isatty()
        return shutil.get_terminal_size().columns if is_terminal else None

    @property
    def _is_forced(self) -> bool:
        return self._env.get("CLICOLOR_FORCE", "0") not in ("", "0")

    def has_colour(self, stream: TextIO) -> bool:
        is_plain = bool(self._env.get("NO_COLOR")) or self._env.get("CLICOLOR") == "0"
        return self._is_forced or (stream.isatty() and not is_plain)

    def _console(self, stream: TextIO) -> "Console":
        from rich.console import Console

        class PipedConsole(Console):
            def on_broken_pipe(self) -> None:
                raise BrokenPipeError  # rich would exit with 1.

        return PipedConsole(
            file=_lenient(stream),
            force_terminal=self._is_forced or None,
            color_system="auto" if self.has_colour(stream) else None,
            markup=False,
            emoji=False,
            highlight=False,
            soft_wrap=True,
        )

    def show_lines(self, lines: Sequence[str]) -> None:
        """Lines that are inert already, apart from their `click.style`."""
        self.stop()
        text = "".join(f"{line}\n" for line in lines)
        click.echo(text, _lenient(sys.stdout), nl=False, color=self.has_colour(sys.stdout))

    def show(self, line: "Text | str" = "") -> None:
        self.stop()
        self.out.print(line)

    def show_json(self, value: object) -> None:
        import json

        self.stop()
        click.echo(json.dumps(value, indent=2))

    def say(self, label: str, colour: str | None, words: str) -> None:
        """Print `label: words` to stderr, wrapped on a terminal but never inside a command."""
        self.stop()
        indent = " " * (len(label) + 2)
        lines = inert(words).split("\n")
        if self._is_forced or sys.stderr.isatty():
            room = shutil.get_terminal_size().columns - len(indent)
            lines = [part for line in lines for part in _wrap(line, room)]
        text = _COMMAND.sub(
            lambda found: click.style(found[0], fg="cyan"), f"\n{indent}".join(lines)
        )
        lead = click.style(f"{label}: ", fg=colour, bold=True)
        self._print_to_stderr(lead + text)

    def note(self, words: str) -> None:
        self.say("note", "yellow", words)

    def confirm(self, question: str) -> bool:
        """Without a terminal nobody is asked, and the answer is no."""
        self.stop()
        can_ask = sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()
        return can_ask and click.confirm(f"{inert(question)} Go ahead?", err=True)

    def working(self, activity: str) -> None:
        if not sys.stderr.isatty():
            return
        from rich.text import Text

        self._activity = activity
        self._spin(Text(inert(activity)))

    def show_bar(self, stage: str, done: int, total: int | None, detail: str) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        count = str(done) if total is None else f"{done}/{total}"
        row = Table.grid(padding=(0, 1))
        bar = ProgressBar(total, done, width=_BAR_WIDTH)
        row.add_row(Text(stage), bar, Text(inert(f"{count} {detail}".strip()), no_wrap=True))
        self._spin(row, at_once=stage != self._bar_stage)
        self._bar_stage = stage

    def hide_bar(self) -> None:
        self._bar_stage = None
        if self._activity is None:
            self.stop()
        else:
            self.working(self._activity)

    def _spin(self, status: "RenderableType", *, at_once: bool = False) -> None:
        if self._spinner is None:
            self._spinner = self.err.status(status)
            self._spinner.start()
        # Naming a spinner makes rich draw now, and not at its next tick.
        self._spinner.update(status, spinner="dots" if at_once else None)

    def waiting(self, reason: str, seconds_left: int) -> None:
        words = f"Waiting {seconds_left} s for {reason}"
        if seconds_left == 0:
            self._last_countdown = None
            self.working("Continuing")
        elif sys.stderr.isatty():
            self.working(words)
        elif self._last_countdown is None or self._last_countdown - seconds_left >= _COUNTDOWN_STEP:
            self._last_countdown = seconds_left
            self.relay(words)

    def relay(self, line: str) -> None:
        self.stop()
        self._print_to_stderr(inert(click.unstyle(line).rpartition("\r")[2]))

    def _print_to_stderr(self, text: str) -> None:
        """A closed stderr neither stops the command nor changes its exit code."""
        with suppress(OSError):
            click.echo(text, _lenient(sys.stderr), color=self.has_colour(sys.stderr))

    def stop(self) -> None:
        """Clear the spinner, before anything else is printed."""
        self._activity = None
        if self._spinner is not None:
            self._spinner.stop()
            self._spinner = None


def _wrap(line: str, width: int) -> list[str]:
    if item := re.match(r"  - |    (?=\S)", line):
        first, *rest = _wrap(line[item.end() :], width - 4)
        return [item[0] + first, *(f"    {more}" for more in rest)]
    if line.startswith(" "):
        return [line]
    lines = [""]
    for word in re.findall(r"(?:`[^`]+`|\S)+", line):
        if lines[-1] and len(lines[-1]) + 1 + len(word) > width:
            lines.append(word)
        else:
            lines[-1] = f"{lines[-1]} {word}".lstrip()
    return lines


def _lenient(stream: TextIO) -> TextIO:
    """A title that the terminal's encoding lacks must not be an error."""
    if hasattr(stream, "reconfigure"):
        stream.reconfigure(errors="replace")
    return stream
