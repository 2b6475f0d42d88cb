"""GitHub sends nothing twice, so the bot looks for the commands that it has missed."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from stacktool.bot.command_runner import load_commands
from stacktool.bot.read_commands import MEMORY_SECONDS, CommandList
from stacktool.bot.repository import BotRepository
from stacktool.errors import RefusedError

# GitHub's listing can trail a comment.
_OVERLAP = timedelta(minutes=10)


class CatchUp:
    """One search for missed commands. A disposable file remembers how far the last one got."""

    def __init__(self, bot_repo: BotRepository) -> None:
        self._bot_repo = bot_repo
        self._newest: datetime | None = None

    def missed(self) -> list[int]:
        """PRs with anything left to do."""
        bot_repo = self._bot_repo
        updated = dict(bot_repo.github.conversations.updated_since(bot_repo.repo, self._since()))
        self._newest = max(updated.values(), default=None)
        due = filter(_has_work, load_commands(bot_repo, updated))
        return sorted(commands.conversation.number for commands in due)

    def finish(self) -> None:
        if self._newest and self._bot_repo.setup.is_lasting:
            with suppress(OSError):
                self._file.parent.mkdir(parents=True, exist_ok=True)
                self._file.write_text(self._newest.isoformat())

    def _since(self) -> datetime:
        oldest = datetime.fromtimestamp(self._bot_repo.clock.now() - MEMORY_SECONDS, UTC)
        with suppress(OSError, ValueError, TypeError):
            return max(oldest, datetime.fromisoformat(self._file.read_text()) - _OVERLAP)
        return oldest

    @property
    def _file(self) -> Path:
        return self._bot_repo.folder.with_suffix(".caught-up")


def _has_work(commands: CommandList) -> bool:
    try:
        replies = commands.orphaned_replies or commands.doubled_replies
        return bool(commands.unfinished or replies or any(commands.missing_reactions()))
    except (
        RefusedError
    ):  # Its `CommandRunner` raises this again, without keeping other PRs waiting.
        return True
