"""One bot at a time carries out a PR's commands."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from stacktool.bot import records
from stacktool.bot.records import BotLease
from stacktool.ci.holders import has_died, holding
from stacktool.context import Context
from stacktool.errors import RemoteError, StacktoolError
from stacktool.plan.retry import until_settled

CLAIM_SECONDS = 240

_RENEWAL_SECONDS = CLAIM_SECONDS / 3


class BusyError(RemoteError):
    """Another bot is at work on the PR. It may not have seen the latest comment, so try again."""

    kind = "busy"


class HeldLease:
    def __init__(self, context: Context, number: int, holder: str) -> None:
        self._context = context
        self._number = number
        self._holder = holder
        self._expires = 0.0

    def take(self) -> None:
        """Or renew."""
        until_settled(self._context, self._take)

    def confirm(self) -> None:
        """A bot that was stalled past its claim must not go on beside the one that took over."""
        if self._context.clock.now() > self._expires - _RENEWAL_SECONDS:
            self.take()

    def drop(self) -> None:
        until_settled(self._context, self._drop)

    def _take(self) -> None:
        now, stored = self._context.clock.now(), self._stored()
        claim = stored.record if stored else None
        if claim and claim.holder != self._holder and self._is_live(claim, now):
            raise BusyError(f"Another bot is at work on #{self._number}.")
        if (
            claim is None
            or claim.holder != self._holder
            or claim.expires < now + _RENEWAL_SECONDS * 2.5
        ):
            claim = BotLease(self._holder, now + CLAIM_SECONDS)
            self._push(stored.oid if stored else None, claim)
        self._expires = claim.expires

    def _is_live(self, claim: BotLease, now: float) -> bool:
        """One that ends too late comes from a wrong clock, and would block the PR until then."""
        is_timely = now < claim.expires < now + 5 * CLAIM_SECONDS
        return is_timely and not has_died(self._context, claim.holder)

    def _drop(self) -> None:
        stored = self._stored()
        if stored and stored.record and stored.record.holder == self._holder:
            self._push(stored.oid, None)

    def _stored(self) -> records.StoredBotRecord[BotLease] | None:
        github, repo = self._context.github, self._context.remote.repo
        return records.read(github, repo, BotLease, [self._number]).get(self._number)

    def _push(self, old: str | None, new: BotLease | None) -> None:
        update = records.update(self._context, BotLease, self._number, old, new)
        self._context.transport.push([[update]])


@contextmanager
def claiming(context: Context, number: int) -> Iterator[HeldLease]:
    with holding(context) as holder:
        hold, is_over = HeldLease(context, number, holder), threading.Event()
        hold.take()

        def keep_renewing() -> None:
            while not is_over.wait(_RENEWAL_SECONDS):
                with suppress(StacktoolError):
                    hold.take()

        renewing = threading.Thread(target=keep_renewing, daemon=True)
        renewing.start()
        try:
            yield hold
        finally:
            is_over.set()
            renewing.join()
            with suppress(StacktoolError):  # It expires, and catching up clears it away.
                hold.drop()
