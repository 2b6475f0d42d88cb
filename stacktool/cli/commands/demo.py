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
    from stacktool.cli.views.demo import TerminalAudience
    from stacktool.demo import tour
    from stacktool.demo.stage import open_stage

    terminal = invocation.terminal
    terminal.working("Starting the sandbox")
    looks = {"COLUMNS": str(terminal.out.width)}
    if sys.stdout.isatty() and terminal.out.color_system and not shell:
        looks["CLICOLOR_FORCE"] = "1"
    with open_stage(invocation.env | ({} if shell else looks), TerminalAudience(terminal)) as stage:
        (tour.open_shell if shell else tour.give_tour)(stage)
