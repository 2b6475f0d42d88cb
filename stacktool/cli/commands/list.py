import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@options.as_json
@options.pass_invocation
def list(invocation: Invocation, as_json: bool) -> None:
    """List all your open stacks.

    Each comes with its local branch, or with the command that gets it.
    """
    from stacktool.cli.views.stacks import show_stacks
    from stacktool.query.list_stacks import open_stacks

    stacks = open_stacks(invocation.context)
    show_stacks(invocation.terminal, stacks, invocation.clock.now(), as_json=as_json)
