from functools import partial
from importlib import import_module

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
    context = invocation.context
    if target is not None:
        from stacktool.query.pull_status import status_of

        found = status_of(context, target, base, local=local)
    elif local:
        from stacktool.query.status import local_status

        found = local_status(context, base)
    else:
        from stacktool.query.branch_status import branch_status

        found = branch_status(context, base, partial(import_module, "stacktool.cli.views.status"))
    from stacktool.cli.views.status import show_status

    show_status(invocation.terminal, found, as_json=as_json)
