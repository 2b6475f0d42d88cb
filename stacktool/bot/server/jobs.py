"""What a worker does with a job of each queue."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace

from stacktool.bot.dispatch import acknowledge, attend, run_local_lanes
from stacktool.bot.events import catch_up
from stacktool.bot.repository import BotRepository, BotSetup
from stacktool.bot.server.access import Access
from stacktool.bot.server.interruption import InterruptibleClock
from stacktool.bot.server.schema import Queue, QueuedEvent
from stacktool.bot.server.workers import WorkResult
from stacktool.errors import AuthError
from stacktool.model.runtime import Progress
from stacktool.model.settings.lanes import LOCAL

_AFTER_LANES = "lanes ended"


@dataclass(frozen=True)
class JobHandlers:
    setup: BotSetup
    lanes_setup: BotSetup  # with clones of its own, since a lane holds one for as long as it runs
    access: Access
    alarm: threading.Event

    @property
    def has_local_lanes(self) -> bool:
        return LOCAL in self.setup.offer.executors

    def react(self, job: QueuedEvent, progress: Progress) -> WorkResult:
        self._in_bot_repo(
            self.setup, job, progress, lambda bot_repo: acknowledge(bot_repo, job.cue)
        )
        return WorkResult()

    def work(self, job: QueuedEvent, progress: Progress) -> WorkResult:
        deeds = self._in_bot_repo(self.setup, job, progress, lambda at: attend(at, job.cue))
        is_lanes_turn = self.has_local_lanes and (bool(deeds) or job.origin != _AFTER_LANES)
        return WorkResult(deeds, [(Queue.LANES, job.cue, job.origin)] if is_lanes_turn else [])

    def run_lanes(self, job: QueuedEvent, progress: Progress) -> WorkResult:
        deeds = self._in_bot_repo(
            self.lanes_setup, job, progress, lambda at: run_local_lanes(at, job.cue)
        )
        # A lane that cannot start is a deed each time, and must not keep the two queues going.
        if not deeds or job.origin == _AFTER_LANES:
            return WorkResult(deeds)
        lands = catch_up(job.cue.slug, job.cue.installation)
        return WorkResult(deeds, [(Queue.WORK, lands, _AFTER_LANES)])

    def _in_bot_repo(
        self,
        setup: BotSetup,
        job: QueuedEvent,
        progress: Progress,
        work: Callable[[BotRepository], list[str] | None],
    ) -> list[str]:
        setup = replace(setup, clock=InterruptibleClock(setup.clock, self.alarm))

        def attempt() -> list[str]:
            token = self.access.token(job.cue, progress)
            with BotRepository(setup, job.cue.slug, token, progress) as bot_repo:
                return work(bot_repo) or []

        try:
            return attempt()
        except AuthError:
            if not self.access.distrust(job.cue):
                raise
        return attempt()
