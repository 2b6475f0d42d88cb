import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@options.dry_run
@options.as_json
@options.pass_invocation
def init(invocation: Invocation, dry_run: bool, as_json: bool) -> None:
    """Write a commented .stacktool.toml and the workflows.

    A file that exists is never overwritten. Nothing is committed.
    """
    from stacktool.cli.views.init import show_written
    from stacktool.setup import init as workflow

    written = workflow.init(invocation.context, dry_run=dry_run)
    show_written(invocation.terminal, written, as_json=as_json, dry_run=dry_run)
