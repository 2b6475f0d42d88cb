"""What a workflow needs from whoever runs it: time, and someone to tell about progress."""

import time
from typing import Protocol


class Clock:
    def now(self) -> float:
        return time.time()

    def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


class Progress(Protocol):
    def working(self, activity: str) -> None:
        """A new activity has begun."""

    def waiting(self, reason: str, seconds_left: int) -> None:
        """Called once a second during a pause, last with zero."""

    def relay(self, line: str) -> None:
        """A line that the user should see now, such as a hook's output."""
