import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.option("--drafts", is_flag=True, help="Include draft PRs.")
@options.as_json
@options.pass_invocation
def inbox(invocation: Invocation, drafts: bool, as_json: bool) -> None:
    """Show what waits for your review, grouped by stack.

    That is each open PR whose review was requested of you or one of your teams,
    and each whose change is no longer the one you reviewed. A mere rebase does
    not bring a PR back.
    """
    from stacktool.cli.views.stacks import show_inbox
    from stacktool.review import inbox as workflow

    waiting = workflow.inbox(invocation.context, drafts=drafts)
    show_inbox(invocation.terminal, waiting, invocation.clock.now(), as_json=as_json)
