import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target")
@click.option("--approve", is_flag=True, help="Approve the change.")
@click.option("--request-changes", is_flag=True, help="Ask for changes; needs -m.")
@click.option("--comment", is_flag=True, help="Give no verdict; needs -m.")
@click.option("-m", "--message", metavar="TEXT", default="", help="The review's text, in Markdown.")
@click.option("-s", "--stack", is_flag=True, help="Give the same review to the PRs beneath it.")
@click.option("--version", metavar="V", help="Review this version, not the one last shown.")
@options.dry_run
@options.as_json
@options.pass_invocation
def review(
    invocation: Invocation,
    target: str,
    approve: bool,
    request_changes: bool,
    comment: bool,
    message: str,
    stack: bool,
    version: str | None,
    as_json: bool,
) -> None:
    """Approve a pull request, request changes, or comment.

    The review is of the version that `diff`, `log -p` or `checkout` last showed
    in this clone, even if the author has pushed since. If none has, it is of
    the newest.
    """
    chosen = {"approved": approve, "changes-requested": request_changes, "commented": comment}
    if sum(chosen.values()) != 1:
        raise click.UsageError("Give one of --approve, --request-changes and --comment.")
    from stacktool.cli.views.rows import show_outcome
    from stacktool.model.pulls.timeline import ReviewVerdict
    from stacktool.review import review as workflow

    verdict = ReviewVerdict(next(name for name, is_chosen in chosen.items() if is_chosen))
    request = workflow.ReviewRequest(target, verdict, message, version, stack)
    outcome = workflow.review(invocation.context, request)
    show_outcome(invocation.terminal, outcome, as_json=as_json)
