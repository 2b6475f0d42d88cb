"""`backport` in a comment."""

from functools import partial

import click

from stacktool.bot.command_context import Answer, CommandContext, CommandTask, Permission
from stacktool.bot.commands import revert_common
from stacktool.errors import UsageError
from stacktool.model.markdown import code_span
from stacktool.model.pulls.layout import is_branch_name
from stacktool.revert import backport as workflow


@click.command()
@click.option("--onto", metavar="BRANCH", required=True, help="The release branch.")
def backport(onto: str) -> CommandTask:
    """Open a PR with this landed change on a release branch."""
    if not (is_branch_name(onto) and onto.isprintable()):
        raise UsageError(f"{onto!r} is not a branch name.", "Name one like `--onto release/2.1`.")
    return CommandTask(Permission.WRITE, partial(_backport, onto))


@revert_common.for_commenters()
def _backport(onto: str, ctx: CommandContext) -> Answer:
    base, asking = revert_common.trunk_of(ctx), revert_common.requester_of(ctx)
    options = workflow.BackportOptions(onto, base, edit=False, verify=False, asking=asking)
    outcome = workflow.backport(ctx.context, revert_common.target_of(ctx), options)
    return revert_common.proposed(ctx, outcome, f"backports it to {code_span(onto)}")
