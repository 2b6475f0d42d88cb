import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.option("-n", "--no-verify", is_flag=True, help="Skip the pre-commit hook.")
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def absorb(invocation: Invocation, no_verify: bool, base: str | None, as_json: bool) -> None:
    """Fold each staged hunk into the commit that it fixes.

    That is the commit of the stack that last touched its lines. A hunk with no
    such commit, or with several, stays staged. No file is rewritten.
    """
    from stacktool.cli.views.editing import show_absorbed
    from stacktool.edit import absorb as workflow

    absorbed = workflow.absorb(invocation.context, base, verify=not no_verify)
    show_absorbed(invocation.terminal, absorbed, as_json=as_json)
