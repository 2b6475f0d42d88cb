import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def unlink(
    invocation: Invocation, targets: tuple[str, ...], base: str | None, as_json: bool
) -> None:
    """Detach commits from their pull requests.

    The PRs stay as they are, and the next submit opens new ones. Without a
    TARGET, the whole stack is detached.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.edit import unlink as workflow

    report = workflow.unlink(invocation.context, targets, base)
    show_report(invocation.terminal, report, as_json=as_json)
