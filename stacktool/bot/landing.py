"""How the bot's landings, of a PR or of a revert, differ from a person's."""

from dataclasses import replace

from stacktool.bot.commands import read_commands
from stacktool.bot.errand import Errand
from stacktool.bot.vocabulary import verb_of
from stacktool.land.options import LandOptions


def as_the_bot(errand: Errand, options: LandOptions) -> LandOptions:
    """It never waits in place, not even for a local lane, and does not hand over to itself."""

    def is_asked_by(comment: str) -> bool:
        return "land" in map(verb_of, read_commands(comment, errand.bot_name))

    offer = errand.station.setup.remote_offer
    return replace(options, minutes=0, offer=offer, asker=errand.asker, is_asked_by=is_asked_by)
