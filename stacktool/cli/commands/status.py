import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@options.local
@options.base
@options.as_json
@options.pass_invocation
def status(invocation: Invocation, local: bool, base: str | None, as_json: bool) -> None:
    """Show the stack, and what keeps each change from landing."""
    from stacktool.cli.views.status import show_status
    from stacktool.stack import status as workflow

    read = workflow.local_status if local else workflow.status
    show_status(invocation.terminal, read(invocation.context, base), as_json=as_json)
