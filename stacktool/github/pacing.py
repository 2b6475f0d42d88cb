"""Staying under GitHub's limit on creating content, which cannot be queried."""

from collections import deque
from typing import NamedTuple

WRITES_A_MINUTE = 80

# GitHub counts a write when it takes effect, which is a little after we send it.
_WINDOW_SECONDS = 65
# Going on at the first free place would make us wait again before every request.
_ROOM_AFTER_A_WAIT = 25


class Cost(NamedTuple):
    """GitHub does not say whether an edit creates content, so a request has two prices."""

    creations: int
    writes: int


class Pace:
    """Counts creations until GitHub turns a write away, and from then on every write."""

    def __init__(self) -> None:
        self.counts_every_write = False
        self._recent: deque[tuple[float, Cost]] = deque()

    def next_turn(self, cost: Cost, now: float) -> float:
        """When a request may be sent."""
        while self._recent and self._recent[0][0] + _WINDOW_SECONDS <= now:
            self._recent.popleft()
        room = WRITES_A_MINUTE - sum(self._price(spent) for _, spent in self._recent)
        turn = now
        if self._price(cost) > max(room, 0):
            for sent, spent in self._recent:
                turn, room = sent + _WINDOW_SECONDS, room + self._price(spent)
                if room >= _ROOM_AFTER_A_WAIT:
                    break
        return turn

    def spend(self, cost: Cost, now: float) -> None:
        if cost.writes:
            self._recent.append((now, cost))

    def _price(self, cost: Cost) -> int:
        return cost.writes if self.counts_every_write else cost.creations
