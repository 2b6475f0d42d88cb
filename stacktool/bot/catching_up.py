"""GitHub sends nothing twice, so the bot looks for the commands that it has missed."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stacktool.bot.desk import read_orders
from stacktool.bot.orders import MEMORY_SECONDS, Orders
from stacktool.bot.station import Station
from stacktool.errors import RefusedError

# GitHub's listing can trail a comment.
_OVERLAP = timedelta(minutes=10)


class CatchUp:
    """A disposable file remembers how far the last one got."""

    def __init__(self, station: Station) -> None:
        self._station = station
        self._newest: datetime | None = None

    def missed(self) -> list[int]:
        """PRs with anything left to do."""
        station = self._station
        updated = dict(station.github.conversations.updated_since(station.repo, self._since()))
        self._newest = max(updated.values(), default=None)
        due = filter(_has_work, read_orders(station, updated))
        return sorted(orders.conversation.number for orders in due)

    def finish(self) -> None:
        if self._newest and self._station.setup.is_lasting:
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.write_text(self._newest.isoformat())

    def _since(self) -> datetime:
        oldest = datetime.fromtimestamp(self._station.clock.now() - MEMORY_SECONDS, UTC)
        with suppress(OSError, ValueError, TypeError):
            return max(oldest, datetime.fromisoformat(self._file.read_text()) - _OVERLAP)
        return oldest

    @property
    def _file(self) -> Path:
        return self._station.folder.with_suffix(".caught-up")


def _has_work(orders: Orders) -> bool:
    try:
        replies = orders.orphaned_replies or orders.doubled_replies
        return bool(orders.unfinished or replies or any(orders.missing_reactions()))
    except RefusedError:  # Its desk raises this again, without keeping other PRs waiting.
        return True
