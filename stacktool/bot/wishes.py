"""Finding the lands that wait, without reading every PR."""

from collections.abc import Collection

from stacktool.bot import records
from stacktool.bot.records import Wish
from stacktool.bot.station import Station


def waiting(station: Station) -> dict[int, tuple[int, ...]]:
    """For each PR that has one, the PRs that would land."""
    numbers = records.numbers_with(station.github, station.repo, Wish)
    stored = records.read(station.github, station.repo, Wish, numbers).items()
    return {number: wish.record.pulls if wish.record else (number,) for number, wish in stored}


def keep_indexed(station: Station, number: int, pulls: Collection[int]) -> bool:
    """No PRs means no wish. True if the index had to change."""
    stored = records.read(station.github, station.repo, Wish, [number]).get(number)
    wanted = Wish(tuple(sorted(pulls))) if pulls else None
    if (stored.record == wanted and wanted) if stored else wanted is None:
        return False
    context = station.context()
    update = records.update(context, Wish, number, stored.oid if stored else None, wanted)
    context.transport.push([[update]])
    return True
