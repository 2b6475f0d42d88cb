"""What a worker does with a job of each queue."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from stacktool.bot.attending import acknowledge, attend, run_local_lanes
from stacktool.bot.cues import catch_up
from stacktool.bot.server.access import Access
from stacktool.bot.server.crew import Result
from stacktool.bot.server.interruption import InterruptibleClock
from stacktool.bot.server.schema import Job, Queue
from stacktool.bot.station import Setup, Station
from stacktool.errors import AuthError
from stacktool.model.lanes import LOCAL
from stacktool.model.runtime import Progress

_AFTER_LANES = "lanes ended"


@dataclass(frozen=True)
class Chores:
    setup: Setup
    lanes_setup: Setup  # with clones of its own, since a lane holds one for as long as it runs
    access: Access
    alarm: threading.Event

    @property
    def has_local_lanes(self) -> bool:
        return LOCAL in self.setup.offer.executors

    def react(self, job: Job, progress: Progress) -> Result:
        self._at_station(self.setup, job, progress, lambda station: acknowledge(station, job.cue))
        return Result()

    def work(self, job: Job, progress: Progress) -> Result:
        deeds = self._at_station(self.setup, job, progress, lambda at: attend(at, job.cue))
        is_lanes_turn = self.has_local_lanes and (bool(deeds) or job.origin != _AFTER_LANES)
        return Result(deeds, [(Queue.LANES, job.cue, job.origin)] if is_lanes_turn else [])

    def run_lanes(self, job: Job, progress: Progress) -> Result:
        deeds = self._at_station(
            self.lanes_setup, job, progress, lambda at: run_local_lanes(at, job.cue)
        )
        # A lane that cannot start is a deed each time, and must not keep the two queues going.
        if not deeds or job.origin == _AFTER_LANES:
            return Result(deeds)
        lands = catch_up(job.cue.slug, job.cue.installation)
        return Result(deeds, [(Queue.WORK, lands, _AFTER_LANES)])

    def _at_station(
        self,
        setup: Setup,
        job: Job,
        progress: Progress,
        work: Callable[[Station], list[str] | None],
    ) -> list[str]:
        setup = replace(setup, clock=InterruptibleClock(setup.clock, self.alarm))

        def attempt() -> list[str]:
            token = self.access.token(job.cue, progress)
            with Station(setup, job.cue.slug, token, progress) as station:
                return work(station) or []

        try:
            return attempt()
        except AuthError:
            if not self.access.distrust(job.cue):
                raise
        return attempt()
