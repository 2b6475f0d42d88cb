import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.group()
def phab() -> None:
    """Move a change between GitHub and Phabricator."""


@phab.command("import")
@click.argument("target")
@options.dry_run
@options.as_json
@options.pass_invocation
def import_(invocation: Invocation, target: str, as_json: bool) -> None:
    """Make a revision of a pull request, and say so there.

    TARGET is a PR's number or URL, a revision that was imported before, or a
    commit of the current stack. Run it again to bring in new commits.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.submit.phab.import_pull import import_pull

    report = import_pull(invocation.context, target)
    show_report(invocation.terminal, report, as_json=as_json)


@phab.command()
@click.argument("revision")
@click.option("-B", "--base", metavar="BRANCH", help="The PR's base, if not the default branch.")
@click.option("--force", is_flag=True, help="Overwrite others' pushes, and replace a closed PR.")
@click.option("--no-verify", is_flag=True, help="Skip the pre-push hook.")
@options.dry_run
@options.as_json
@options.pass_invocation
def export(
    invocation: Invocation,
    revision: str,
    base: str | None,
    force: bool,
    no_verify: bool,
    as_json: bool,
) -> None:
    """Make a pull request of a revision, or bring it up to date.

    REVISION is like D123, or its URL. The PR's branch is export-D123, with one
    commit by the revision's author. Your checkout stays as it is.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.submit.phab.export_revision import ExportOptions, export_revision

    chosen = ExportOptions(base, force, not no_verify)
    report = export_revision(invocation.context, revision, chosen)
    show_report(invocation.terminal, report, as_json=as_json)
