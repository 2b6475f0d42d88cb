import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target")
@click.option("--close", "closing", is_flag=True, help="Close the pull request.")
@options.dry_run
@options.as_json
@options.pass_invocation
def action(invocation: Invocation, target: str, closing: bool, as_json: bool) -> None:
    """With --close, the same as close; ghstack's spelling.

    Without it, this only checks that TARGET names a pull request.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.query.status import look_up
    from stacktool.submit.close import close

    context = invocation.context
    report = close(context, target) if closing else look_up(context, target)
    show_report(invocation.terminal, report, as_json=as_json)
