import click

from stacktool.cli import options, pausing
from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError


@click.command("cherry-pick")
@click.argument("target", required=False)
@click.option("-s", "--stack", is_flag=True, help="Also take the PRs beneath it.")
@click.option("--no-fetch", is_flag=True, help="Take the commits as they were last fetched.")
@pausing.continue_and_abort
@options.dry_run
@options.as_json
@options.pass_invocation
def cherry_pick(
    invocation: Invocation,
    target: str | None,
    stack: bool,
    no_fetch: bool,
    resumes: bool,
    abort: bool,
    as_json: bool,
) -> None:
    """Put a pull request's commits on top of HEAD.

    They keep their author, and their link to the PR. What is here already is left
    out. At a conflict it pauses: resolve that, `git add` the files, and run it
    with --continue.
    """
    if resumes or abort:
        pausing.check_alone(abort=abort)
    elif target is None:
        raise UsageError("Say what to cherry-pick.", "For example: `stacktool cherry-pick 12`")
    if abort:
        pausing.abort_rewrite(invocation, "cherry-pick", as_json=as_json)
        return
    from stacktool.cli.views.rows import show_outcome
    from stacktool.review.cherry_pick import cherry_pick, continue_cherry_pick

    if target is None:
        outcome = continue_cherry_pick(invocation.context)
    else:
        outcome = cherry_pick(invocation.context, target, whole_stack=stack, fetch=not no_fetch)
    show_outcome(invocation.terminal, outcome, as_json=as_json)
