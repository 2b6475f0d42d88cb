import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target")
@options.dry_run
@options.as_json
@options.pass_invocation
def close(invocation: Invocation, target: str, as_json: bool) -> None:
    """Close a pull request.

    TARGET is a PR's number or URL, or a revision or commit of the current
    stack. The PR's branches and your commits stay as they are.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.submit import close as workflow

    report = workflow.close(invocation.context, target)
    show_report(invocation.terminal, report, as_json=as_json)
