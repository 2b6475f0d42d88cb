import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target", required=False)
@click.option("--since-review", is_flag=True, help="What has changed since your last review.")
@click.option("--from", "start", metavar="V", help="What has changed since this version.")
@click.option("--to", "end", metavar="V", help="Stop at this version, not the newest.")
@click.option("--local", is_flag=True, help="What you have committed and not yet submitted.")
@options.base
@options.as_json
@options.pass_invocation
def diff(
    invocation: Invocation,
    target: str | None,
    since_review: bool,
    start: str | None,
    end: str | None,
    local: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Show a change, or what its author has altered since.

    TARGET is by default HEAD's PR, and with --local the whole stack. V is a
    version as `stacktool log` numbers them. What a rebase brought in is left out.
    In a pipe the output is a patch for `git apply`.
    """
    if since_review and start is not None:
        raise click.UsageError("--since-review and --from both say where to start. Give one.")
    if local and (since_review or start is not None or end is not None):
        raise click.UsageError("--local goes without --since-review, --from and --to.")
    if base is not None and not local:
        raise click.UsageError("--base goes with --local; a PR knows its own base.")
    from stacktool.cli.views.patch import is_for_reading, show_diff
    from stacktool.review import diff as workflow

    context, exact = invocation.context, as_json or not is_for_reading(invocation.terminal)
    if local:
        shown = workflow.local_diff(context, target, base, exact=exact)
    else:
        shown = workflow.diff(
            context, target, workflow.VersionRange(start, end, since_review), exact=exact
        )
    show_diff(invocation, shown, as_json=as_json)
