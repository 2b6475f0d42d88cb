import sys

import click

from stacktool.cli import options
from stacktool.cli.invocation import Invocation


@click.command()
@click.argument("target")
@click.option(
    "-m",
    "--message",
    "paragraphs",
    metavar="TEXT",
    multiple=True,
    help="The new message. Each -m is a paragraph.",
)
@click.option("-e", "--edit/--no-edit", default=None, help="Edit the message in git's editor.")
@click.option("-o", "--only", is_flag=True, help="Only reword; leave staged changes staged.")
@click.option("-n", "--no-verify", is_flag=True, help="Skip the pre-commit and commit-msg hooks.")
@options.base
@options.dry_run
@options.as_json
@options.pass_invocation
def amend(
    invocation: Invocation,
    target: str,
    paragraphs: tuple[str, ...],
    edit: bool | None,
    only: bool,
    no_verify: bool,
    base: str | None,
    as_json: bool,
) -> None:
    """Fold staged changes into any commit, or reword it.

    TARGET is a PR, a revision or a commit of the stack. With nothing staged and
    no -m, the editor opens. The commit keeps its author and its PR, and no file
    is rewritten.
    """
    from stacktool.cli.views.report import show_report
    from stacktool.edit import amend as workflow

    chosen = workflow.AmendOptions(
        target,
        "\n\n".join(paragraphs) if paragraphs else None,
        edit,
        has_terminal=sys.stdin is not None and sys.stdin.isatty(),
        message_only=only,
        verify=not no_verify,
        base=base,
    )
    report = workflow.amend(invocation.context, chosen)
    show_report(invocation.terminal, report, as_json=as_json)
