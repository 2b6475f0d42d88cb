import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command("cherry-pick")
@click.argument("target")
@click.option("-s", "--stack", is_flag=True, help="Also take the PRs beneath it.")
@click.option("--no-fetch", is_flag=True, help="Take the commits as they were last fetched.")
@options.dry_run
@options.as_json
@options.pass_invocation
def cherry_pick(
    invocation: Invocation, target: str, stack: bool, no_fetch: bool, dry_run: bool, as_json: bool
) -> None:
    """Put a pull request's commits on top of HEAD.

    They keep their author, and their link to the PR. What is here already is left
    out. At a conflict, `git cherry-pick --continue` and `--abort` take over.
    """
    from stacktool.cli.views.rows import show_outcome
    from stacktool.review import cherry_pick as workflow

    outcome = workflow.cherry_pick(
        invocation.context, target, whole_stack=stack, fetch=not no_fetch, dry_run=dry_run
    )
    show_outcome(invocation.terminal, outcome, as_json=as_json, dry_run=dry_run)
