import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.option("--list", "lists", is_flag=True, help="Show the journal, newest first.")
@options.dry_run
@options.as_json
@options.pass_invocation
def undo(invocation: Invocation, lists: bool, as_json: bool) -> None:
    """Take back the last stacktool command on this branch.

    Repeat it to go further back. Commits stay linked to their PRs, so the next
    submit puts those back too. It refuses if later work would be lost.
    """
    from stacktool.cli.views.editing import show_journal, show_undone
    from stacktool.edit import undo as workflow

    if lists:
        show_journal(
            invocation.terminal, *workflow.list_commands(invocation.context), as_json=as_json
        )
    else:
        undone = workflow.undo(invocation.context)
        show_undone(invocation.terminal, undone, as_json=as_json)
