import sys

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.option("--shell", is_flag=True, help="Skip the tour and open a shell in the demo's clone.")
@options.pass_invocation
def demo(invocation: Invocation, shell: bool) -> None:
    """Take a tour on a local stand-in for GitHub; no account needed.

    It runs the real commands on a small kernel repository in a temporary
    folder, which is removed afterwards.
    """
    from stacktool.cli.views.demo import TerminalTranscript
    from stacktool.demo import tour
    from stacktool.demo.environment import open_demo

    terminal = invocation.terminal
    terminal.working("Starting the sandbox")
    display = {"COLUMNS": str(terminal.out.width)}
    if sys.stdout.isatty() and terminal.out.color_system and not shell:
        display["CLICOLOR_FORCE"] = "1"
    env = invocation.env | ({} if shell else display)
    with open_demo(env, TerminalTranscript(terminal)) as environment:
        (tour.open_shell if shell else tour.give_tour)(environment)
