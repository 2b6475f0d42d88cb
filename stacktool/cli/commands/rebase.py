import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.option(
    "--onto",
    metavar="REF",
    help="Replay on this, not on the trunk's tip. The stack still lands on the trunk. "
    "Default: the git setting stacktool.rebaseOnto.",
)
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def rebase(
    invocation: Invocation, onto: str | None, base: str | None, dry_run: bool, as_json: bool
) -> None:
    """Move the stack onto the trunk, dropping what has landed.

    Only files that really change are rewritten. At a conflict git's own rebase
    takes over, so `git rebase --continue` and `--abort` work.
    """
    from stacktool.cli.views.editing import show_rebased
    from stacktool.edit import rebase as workflow

    rebased = workflow.rebase(invocation.context, onto, base, dry_run)
    show_rebased(invocation.terminal, rebased, as_json=as_json, dry_run=dry_run)
