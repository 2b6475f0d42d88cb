"""`rebase` in a comment."""

import click

from stacktool.bot.command_context import Answer, CommandContext, CommandTask, Permission
from stacktool.bot.commands.revert_common import for_commenters
from stacktool.bot.rebase_stack import rebase_pulls
from stacktool.bot.update_branch import update_branch
from stacktool.errors import RefusedError
from stacktool.model.markdown import code_block, code_span
from stacktool.model.words import listed


@click.command()
def rebase() -> CommandTask:
    """Move this PR's whole stack onto the tip of its trunk.

    An ordinary PR has its base merged into it instead.
    """
    return CommandTask(Permission.AUTHOR, _rebase)


@for_commenters()
def _rebase(ctx: CommandContext) -> Answer:
    pull = ctx.pull
    if not pull.is_open:
        raise RefusedError(f"#{pull.number} is {pull.state}.", "Comment on an open PR.")
    if pull.slot is None:
        update_branch(ctx.context, pull.number, ctx.asker)
        text = f"#{pull.number} is up to date: {code_span(pull.base)} is merged into it."
        return Answer(text, new_heads=(pull.number,))
    done = rebase_pulls(ctx.context, pull.number, ctx.asker)
    # It describes the result and not the push, so that it is true after a rerun too.
    names = listed((f"#{number}" for number in done.numbers), len(done.numbers))
    are = "are" if done.numbers[1:] else "is"
    text = (
        f"{names} {are} on the tip of {code_span(done.trunk.name)}, {done.trunk.tip}. "
        "A clone that has the stack follows with `stacktool pull`."
    )
    parts = [text] * bool(done.numbers) + [code_block("\n".join(done.notes))] * bool(done.notes)
    return Answer("\n\n".join(parts), new_heads=done.numbers)
