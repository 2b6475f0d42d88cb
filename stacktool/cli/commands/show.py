import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target")
@options.trunk
@options.local
@options.as_json
@options.pass_invocation
def show(invocation: Invocation, target: str, base: str | None, local: bool, as_json: bool) -> None:
    """Tell what happened to a change: reviews, landing, reverts.

    TARGET is a revision such as D123, a PR's number or URL, or a commit. It
    works offline, and on a repository that has never used stacktool.
    """
    if not local:
        invocation.start_finding_token()
    from stacktool.cli.views.timeline import show_timeline
    from stacktool.query import show as workflow

    shown = workflow.show(invocation.context, target, base, local=local)
    show_timeline(invocation.terminal, shown, as_json=as_json)
