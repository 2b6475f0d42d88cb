import click

from stacktool.cli import options, pausing
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError


@click.command()
@click.argument("target", required=False)
@click.option("--onto", metavar="BRANCH", help="The release branch. Required.")
@click.option("--no-verify", is_flag=True, help="Skip the pre-push hook.")
@pausing.edit
@pausing.continue_and_abort
@options.trunk
@options.dry_run
@options.as_json
@options.pass_invocation
def backport(
    invocation: Invocation,
    target: str | None,
    onto: str | None,
    no_verify: bool,
    edit: bool,
    resumes: bool,
    abort: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Open a PR with a landed change on a release branch.

    TARGET is a revision such as D123, a PR's number or URL, or a commit. Your
    checkout stays as it is, unless --edit asks for the change on HEAD.
    """
    if resumes or abort:
        pausing.end_edit(invocation, "backport", abort=abort, as_json=as_json)
        return
    if target is None or onto is None:
        raise UsageError(
            "Say what to backport, and where.",
            "For example: `stacktool backport D123 --onto release/2.1`",
        )
    invocation.start_finding_token()
    from stacktool.cli.views.revert import show_outcome
    from stacktool.revert import backport as workflow

    chosen = workflow.BackportOptions(onto, base, edit, not no_verify)
    outcome = workflow.backport(invocation.context, target, chosen)
    show_outcome(invocation.terminal, outcome, as_json=as_json)
