import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("targets", metavar="[TARGET]...", nargs=-1)
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def sync(invocation: Invocation, targets: tuple[str, ...], base: str | None, as_json: bool) -> None:
    """Copy PR text that was edited on GitHub into the commits.

    Edits made on both sides are merged; where they overlap, the PR's are
    taken. Without a TARGET, the whole stack is synced.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.edit import sync as workflow

    report = workflow.sync(invocation.context, targets, base)
    show_report(invocation.terminal, report, as_json=as_json)
