"""The registered webhooks, and publishing events to them."""

import contextvars
import json
import uuid
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from stacktool.sandbox.forge.apps import INSTALLATION_ID
from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.state import WebhookEvent
from stacktool.sandbox.web.formats import node_id
from stacktool.sandbox.webhooks import payloads
from stacktool.sandbox.webhooks.deliveries import Attempt, Delivery, WebhookAddress, WebhookSender

_ATTEMPTS_KEPT = 1000


@dataclass(frozen=True)
class _Hook:
    id: int
    is_for_app: bool
    receive: Callable[[Delivery], object]


class Hooks:
    """The registered webhooks. Until one is added, no payload is built."""

    def __init__(self, hub: Hub) -> None:
        self.senders: list[WebhookSender] = []
        self.attempts: deque[Attempt] = deque(maxlen=_ATTEMPTS_KEPT)
        self.recorded: list[Delivery] | None = None
        self._hub = hub
        self._hooks: list[_Hook] = []

    def add(self, address: WebhookAddress, secret: str, *, is_for_app: bool) -> None:
        sender = WebhookSender(address, secret, self.attempts)
        self.senders.append(sender)
        hook = self._listen(sender.send, is_for_app)
        self._deliver([hook], self._hub, WebhookEvent("ping", None, None, hook.id))

    def record(self, *, is_for_app: bool) -> None:
        """A new recording takes the place of an earlier one."""
        if self.recorded is not None:
            self._hooks = [hook for hook in self._hooks if hook.receive != self.recorded.append]
        self.recorded = []
        self._listen(self.recorded.append, is_for_app)

    def close(self) -> None:
        self._hub.on_webhook_events = None
        for sender in self.senders:
            sender.stop()

    def _listen(self, receive: Callable[[Delivery], object], is_for_app: bool) -> _Hook:
        hook = _Hook(self._hub.state.new_id(), is_for_app, receive)
        self._hooks.append(hook)
        self._hub.on_webhook_events = partial(self.publish, self._hub)
        return hook

    def publish(self, hub: Hub, events: list[WebhookEvent]) -> None:
        """Only the App's webhook gets the events of sibling repositories."""
        if hooks := [hook for hook in self._hooks if hook.is_for_app or hub is self._hub]:
            for each in events:
                self._deliver(hooks, hub, each)

    def _deliver(self, hooks: Sequence[_Hook], hub: Hub, event: WebhookEvent) -> None:
        # An empty context hides the request that caused it, and so that request's API version.
        payload = contextvars.Context().run(payloads.build, hub, event)
        installation = {"id": INSTALLATION_ID, "node_id": node_id("I", INSTALLATION_ID)}
        for hook in hooks:
            is_installed = hook.is_for_app and event.name != "ping"
            body = {**payload, "installation": installation} if is_installed else payload
            encoded = json.dumps(body, ensure_ascii=False).encode(errors="replace")
            sender = event.sender or "ghost"
            hook.receive(
                Delivery(str(uuid.uuid4()), event.name, encoded, sender, hook.id, hook.is_for_app)
            )
