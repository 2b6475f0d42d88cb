"""How the bot's landings, of a PR or of a revert, differ from a person's."""

from dataclasses import replace

from stacktool.bot.command_context import CommandContext
from stacktool.bot.commands.registry import verb_of
from stacktool.bot.parse_comment import read_commands
from stacktool.land.options import LandOptions


def as_the_bot(ctx: CommandContext, options: LandOptions) -> LandOptions:
    """It never waits in place, not even for a local lane, and does not hand over to itself."""

    def is_asked_by(comment: str) -> bool:
        return "land" in map(verb_of, read_commands(comment, ctx.bot_name))

    offer = ctx.bot_repo.setup.remote_offer
    return replace(options, minutes=0, offer=offer, asker=ctx.asker, is_asked_by=is_asked_by)
