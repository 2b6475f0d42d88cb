"""The steps of a dry run, in words."""

from collections.abc import Sequence

from stacktool.cli.terminal import Terminal
from stacktool.cli.views.fitting import hanging


def show_plan(terminal: Terminal, lines: Sequence[str]) -> None:
    if lines:
        drawn = (f"  {hanging(line, 4, terminal.width)}" for line in lines)
        terminal.show_lines(["", "Plan:", *drawn])
