"""The tour as a terminal transcript."""

import click
from rich.text import Text

from stacktool.cli.terminal import Terminal
from stacktool.cli.views.fitting import wrap


class TerminalTranscript:
    """Shows the demo on the terminal."""

    def __init__(self, terminal: Terminal) -> None:
        self._terminal = terminal
        self._has_begun = False

    def narrate(self, words: str) -> None:
        if self._has_begun:
            self._terminal.show()
        self._has_begun = True
        for line in wrap(words, min(self._terminal.out.width, 100) - 2):
            self._terminal.show(Text(f"# {line}", "bold blue"))

    def show_command(self, command: str) -> None:
        self._terminal.show(Text.assemble(("$ ", "dim"), (command, "bold")))

    def show_output(self, output: str) -> None:
        # Our own commands wrote this, and have already made any foreign text inert.
        click.echo(output, nl=False, color=True)
