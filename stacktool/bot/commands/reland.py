"""`reland` in a comment."""

from functools import partial

import click

from stacktool.bot.command_context import Answer, CommandContext, CommandTask, Permission
from stacktool.bot.commands import revert_common
from stacktool.errors import ConflictError
from stacktool.revert.reland import reland_by_pull


@click.command()
@click.option("-m", "--message", "reason", metavar="TEXT", help="What is different this time.")
def reland(reason: str | None) -> CommandTask:
    """Open a PR that brings back what was reverted of this change."""
    return CommandTask(Permission.WRITE, partial(_reland, revert_common.checked_text(reason or "")))


@revert_common.for_commenters()
def _reland(reason: str, ctx: CommandContext) -> Answer:
    target, base = revert_common.target_of(ctx), revert_common.trunk_of(ctx)
    try:
        outcome = reland_by_pull(ctx.context, target, reason, base, revert_common.requester_of(ctx))
    except ConflictError as error:
        error.hint = f"Resolve it in a clone: `stacktool reland {ctx.pull.number} --edit`"
        raise
    return revert_common.proposed(ctx, outcome, "relands it")
