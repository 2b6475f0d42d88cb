"""GitHub's own time, which a test can move on or stop."""

import time
from dataclasses import dataclass


@dataclass
class Clock:
    offset: float = 0
    frozen_at: float | None = None

    def now(self) -> float:
        return self.offset + (time.time() if self.frozen_at is None else self.frozen_at)

    def freeze(self, frozen: bool) -> None:
        """It goes on from where it stopped."""
        now, real = self.now(), time.time()
        self.offset, self.frozen_at = now - real, real if frozen else None
