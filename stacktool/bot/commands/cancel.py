"""`cancel`. A pending land ends itself when it finds one, so this only reports the result."""

from itertools import takewhile

import click

from stacktool.bot import pending_lands
from stacktool.bot.command_context import (
    Answer,
    CommandContext,
    CommandState,
    CommandTask,
    Permission,
)
from stacktool.model.words import listed


@click.command()
def cancel() -> CommandTask:
    """Take back a land that is waiting on this PR."""
    return CommandTask(Permission.AUTHOR, _report)


def _report(ctx: CommandContext) -> Answer:
    number = ctx.pull.number
    lands = takewhile(lambda other: other.name == "land", reversed(ctx.earlier))
    states = {land.state for land in lands}
    waiting = pending_lands.find_all(ctx.bot_repo).items()
    if above := [f"#{top}" for top, pulls in waiting if number in pulls and top != number]:
        text = f"A land on {listed(above)} includes this PR and still waits. Cancel it there."
        return Answer(text, CommandState.REFUSED)
    if CommandState.DONE in states:
        return Answer("Too late: this has landed.", CommandState.REFUSED)
    if ctx.bot_repo.github.is_queued(ctx.repository.id, number):
        text = "I will do no more, but this is still in the merge queue. Take it out on GitHub."
        return Answer(text, CommandState.REFUSED)
    if CommandState.CANCELLED in states:
        return Answer("Cancelled. I will not land this until I am asked again.")
    return Answer("No land was waiting here.")
