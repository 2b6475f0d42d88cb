"""Who is listening, and handing each of them the news."""

import contextvars
import json
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from stacktool.sandbox.forge.apps import INSTALLATION_ID
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.state import News
from stacktool.sandbox.web.formats import node_id
from stacktool.sandbox.webhooks import payloads
from stacktool.sandbox.webhooks.deliveries import Address, Attempt, Courier, Delivery

_ATTEMPTS_KEPT = 1000


@dataclass(frozen=True)
class _Hook:
    id: int
    is_for_app: bool
    receive: Callable[[Delivery], object]


class Hooks:
    """Until one is added, no payload is built."""

    def __init__(self, hub: Hub) -> None:
        self.couriers: list[Courier] = []
        self.attempts: deque[Attempt] = deque(maxlen=_ATTEMPTS_KEPT)
        self.recorded: list[Delivery] | None = None
        self._hub = hub
        self._hooks: list[_Hook] = []

    def add(self, address: Address, secret: str, *, is_for_app: bool) -> None:
        courier = Courier(address, secret, self.attempts)
        self.couriers.append(courier)
        hook = self._listen(courier.send, is_for_app)
        self._tell([hook], self._hub, News("ping", None, None, hook.id))

    def record(self, *, is_for_app: bool) -> None:
        """A new recording takes the place of an earlier one."""
        if self.recorded is not None:
            self._hooks = [hook for hook in self._hooks if hook.receive != self.recorded.append]
        self.recorded = []
        self._listen(self.recorded.append, is_for_app)

    def close(self) -> None:
        self._hub.on_news = None
        for courier in self.couriers:
            courier.dismiss()

    def _listen(self, receive: Callable[[Delivery], object], is_for_app: bool) -> _Hook:
        hook = _Hook(self._hub.state.new_id(), is_for_app, receive)
        self._hooks.append(hook)
        self._hub.on_news = partial(self.spread, self._hub)
        return hook

    def spread(self, hub: Hub, news: list[News]) -> None:
        """Only the App hears of other repositories than the first."""
        if hooks := [hook for hook in self._hooks if hook.is_for_app or hub is self._hub]:
            for each in news:
                self._tell(hooks, hub, each)

    def _tell(self, hooks: Sequence[_Hook], hub: Hub, news: News) -> None:
        # An empty context hides the request that caused it, and so that request's API version.
        payload = contextvars.Context().run(payloads.build, hub, news)
        installation = {"id": INSTALLATION_ID, "node_id": node_id("I", INSTALLATION_ID)}
        for hook in hooks:
            is_installed = hook.is_for_app and news.event != "ping"
            body = {**payload, "installation": installation} if is_installed else payload
            encoded = json.dumps(body, ensure_ascii=False).encode(errors="replace")
            sender = news.sender or "ghost"
            hook.receive(
                Delivery(str(uuid.uuid4()), news.event, encoded, sender, hook.id, hook.is_for_app)
            )
