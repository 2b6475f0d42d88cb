import click

from stacktool.cli import options, pausing
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target", required=False)
@pausing.continue_and_abort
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
    as_json: bool,
) -> None:
    """Fold in what others pushed to the stack's PRs.

    A colleague's commit, a bot's fix, a review suggestion or a newer submit
    goes into the commit of its PR, with Co-authored-by credit. Without a
    TARGET, every PR of the stack is pulled.
    """
    if resumes or abort:
        pausing.check_alone(abort=abort, ignored=("target", "base"))
    if abort:
        pausing.abort_rewrite(invocation, "pull", as_json=as_json)
        return
    if not resumes:
        invocation.start_finding_token()
    from stacktool.cli.views.report import show_report
    from stacktool.edit.pull.workflow import continue_pull, pull

    context = invocation.context
    report = continue_pull(context) if resumes else pull(context, target, base)
    show_report(invocation.terminal, report, as_json=as_json)
