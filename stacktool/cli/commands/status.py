import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target", required=False)
@options.local
@options.base
@options.as_json
@options.pass_invocation
def status(
    invocation: Invocation, target: str | None, local: bool, base: str | None, as_json: bool
) -> None:
    """Show the stack, and what keeps each change from landing.

    With a PR or a revision as TARGET, it shows that PR and those below it as
    GitHub has them, from any clone. A commit shows your stack up to there.
    """
    from stacktool.cli.views.status import show_status
    from stacktool.query.status import read_status

    found = read_status(invocation.context, target, base, local=local)
    show_status(invocation.terminal, found, as_json=as_json)
