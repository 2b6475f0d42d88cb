import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target", required=False)
@click.option("--continue", "resumes", is_flag=True, help="Go on after settling a conflict.")
@click.option("--abort", is_flag=True, help="Give up a pull that met a conflict.")
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def pull(
    invocation: Invocation,
    target: str | None,
    resumes: bool,
    abort: bool,
    base: str | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Fold in what others pushed to the stack's PRs.

    A colleague's commit, a bot's fix, a review suggestion or a newer submit
    goes into the commit of its PR, with Co-authored-by credit. Without a
    TARGET, every PR of the stack is pulled.
    """
    if resumes and abort:
        raise click.UsageError("Choose one of --continue and --abort.")
    if not (resumes or abort):
        invocation.start_finding_token()
    from stacktool.cli.views.report import show_report
    from stacktool.edit.pull import workflow

    if abort:
        report = workflow.abort(invocation.context, dry_run)
    elif resumes:
        report = workflow.resume(invocation.context, dry_run)
    else:
        report = workflow.pull(invocation.context, target, base, dry_run)
    show_report(invocation.terminal, report, as_json=as_json, dry_run=dry_run)
