"""What a workflow needs from whoever runs it: a clock, and somewhere to report progress."""

import time
from typing import Protocol


class Clock:
    """The time of day, and sleeping. Tests replace it, so that they never wait."""

    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Progress(Protocol):
    """Where a workflow reports what it is doing: the terminal, or the bot's log."""

    def working(self, activity: str) -> None:
        """A new activity has begun."""

    def waiting(self, reason: str, seconds_left: int) -> None:
        """Called once a second during a pause, last with zero."""

    def relay(self, line: str) -> None:
        """A line that the user should see now, such as a hook's output."""


class ProgressBar(Protocol):
    """Where a long fetch or push shows how far it has got."""

    def show_bar(self, stage: str, done: int, total: int | None, detail: str) -> None: ...

    def hide_bar(self) -> None: ...
