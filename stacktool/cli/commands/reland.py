import click

from stacktool.cli import options, pausing
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError


@click.command()
@click.argument("target", required=False)
@click.option("-m", "--message", "reason", metavar="TEXT", help="What is different this time.")
@click.option("--here", is_flag=True, help="Commit on HEAD though it has unlanded commits.")
@pausing.edit
@pausing.continue_and_abort
@options.trunk
@options.dry_run
@options.as_json
@options.pass_invocation
def reland(
    invocation: Invocation,
    target: str | None,
    reason: str | None,
    here: bool,
    edit: bool,
    resumes: bool,
    abort: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Bring back what was reverted, for a new review.

    TARGET is the original change, or its revert. The commit goes on HEAD, with
    the guards removed and under the original author's name.
    """
    if resumes or abort:
        pausing.end_edit(invocation, "reland", abort=abort, as_json=as_json)
        return
    if target is None:
        raise UsageError("Say what to reland.", "For example: `stacktool reland D123`")
    from stacktool.cli.views.revert import show_outcome
    from stacktool.revert import reland as workflow

    chosen = workflow.RelandOptions(reason, base, here, edit)
    outcome = workflow.reland(invocation.context, target, chosen)
    show_outcome(invocation.terminal, outcome, as_json=as_json)
