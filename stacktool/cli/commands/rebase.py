import click

from stacktool.cli import options, pausing
from stacktool.cli.invocation import Invocation


@click.command()
@click.option(
    "--onto",
    metavar="REF",
    help="Replay on this, not on the trunk's tip. The stack still lands on the trunk. "
    "Default: the git setting stacktool.rebaseOnto.",
)
@click.option(
    "--forced-off",
    type=click.Choice(["keep", "drop"]),
    help="What to do with your commits that a force push removed from the trunk.",
)
@pausing.continue_and_abort
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def rebase(
    invocation: Invocation,
    onto: str | None,
    forced_off: str | None,
    resumes: bool,
    abort: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Move the stack onto the trunk, dropping what has landed.

    Only files that really change are rewritten. At a conflict it pauses: resolve
    that, `git add` the files, and run it with --continue.
    """
    if resumes or abort:
        pausing.check_alone(abort=abort)
    if abort:
        pausing.abort_rewrite(invocation, "rebase", as_json=as_json)
        return
    from stacktool.cli.views.editing import show_rebased
    from stacktool.edit.rebase import continue_rebase, rebase

    context = invocation.context
    rebased = continue_rebase(context) if resumes else rebase(context, onto, base, forced_off)
    show_rebased(invocation.terminal, rebased, as_json=as_json)
