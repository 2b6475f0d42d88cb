import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("revision")
@click.argument("target", required=False)
@click.option("--remove", is_flag=True, help="Detach the revision instead.")
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def link(
    invocation: Invocation,
    revision: str,
    target: str | None,
    remove: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Attach a revision such as D123 to a commit and its PR.

    TARGET is HEAD by default; with --remove, the change that has the revision.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.edit import link as workflow

    report = workflow.link(invocation.context, revision, target, base, remove=remove)
    show_report(invocation.terminal, report, as_json=as_json)
