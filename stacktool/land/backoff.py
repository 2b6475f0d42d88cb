"""Pausing between looks, up to a time limit."""

from stacktool.context import Context

_FIRST_PAUSE_SECONDS = 1.0
_LONGEST_PAUSE_SECONDS = 30.0


class Backoff:
    def __init__(self, context: Context, minutes: float) -> None:
        self._context = context
        self._deadline = context.clock.now() + 60 * minutes
        self._pause = _FIRST_PAUSE_SECONDS
        self._awaited = ""

    def wait_for(self, awaited: str) -> bool:
        """Sleeps a while. False if the time is up."""
        clock, progress = self._context.clock, self._context.progress
        if (left := self._deadline - clock.now()) <= 0:
            return False
        if awaited != self._awaited:
            self._awaited, self._pause = awaited, _FIRST_PAUSE_SECONDS
            progress.relay(f"Waiting for {awaited}")
        progress.working(f"Waiting, for at most {left / 60:.0f} min more")
        clock.sleep(min(self._pause, left))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE_SECONDS)
        return True
