"""Signing an event, and posting it once."""

import hmac
import http.client
import ipaddress
import json
import queue
import threading
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from stacktool.sandbox.errors import SandboxError
from stacktool.sandbox.forge.apps import APP_ID
from stacktool.sandbox.forge.records.accounts import ACTIONS_LOGIN
from stacktool.sandbox.forge.records.repository import REPOSITORY_ID

_PATIENCE_SECONDS = 10


@dataclass(frozen=True)
class Delivery:
    """One webhook event, ready to be posted."""

    guid: str
    event: str
    body: bytes
    sender: str
    hook_id: int
    is_for_app: bool

    @property
    def payload(self) -> Any:
        return json.loads(self.body)

    @property
    def starts_workflows(self) -> bool:
        """An event that Actions caused reaches webhooks, but starts no workflow."""
        is_check = self.event in ("check_run", "check_suite")
        is_actions_check = is_check and self.payload[self.event]["app"]["slug"] == "github-actions"
        return not (self.event == "ping" or self.sender == ACTIONS_LOGIN or is_actions_check)

    def headers(self, secret: str) -> dict[str, str]:
        kind, target = ("integration", APP_ID) if self.is_for_app else ("repository", REPOSITORY_ID)
        return {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/sandbox",
            "X-GitHub-Delivery": self.guid,
            "X-GitHub-Event": self.event,
            "X-GitHub-Hook-ID": str(self.hook_id),
            "X-GitHub-Hook-Installation-Target-ID": str(target),
            "X-GitHub-Hook-Installation-Target-Type": kind,
            "X-Hub-Signature": self._signature(secret, "sha1"),
            "X-Hub-Signature-256": self._signature(secret, "sha256"),
        }

    def _signature(self, secret: str, digest: str) -> str:
        return f"{digest}={hmac.digest(secret.encode(), self.body, digest).hex()}"


@dataclass(frozen=True)
class Attempt:
    """A posted delivery, and the status of its answer."""

    delivery: Delivery
    status: int | None  # None if no answer came


@dataclass(frozen=True)
class WebhookAddress:
    """The parts of a webhook's URL."""

    host: str
    port: int
    target: str

    @classmethod
    def parse(cls, url: str) -> "WebhookAddress":
        try:
            parts = urlsplit(url)
            host = "127.0.0.1" if parts.hostname == "localhost" else parts.hostname or ""
            is_plain = url.isascii() and url.isprintable() and " " not in url
            if is_plain and parts.scheme == "http" and ipaddress.ip_address(host).is_loopback:
                query = f"?{parts.query}" if parts.query else ""
                return cls(host, parts.port or 80, (parts.path or "/") + query)
        except ValueError:
            pass
        raise SandboxError(
            f"{url!r} is not an http URL on loopback.", "Give one like http://127.0.0.1:8080/."
        )


class WebhookSender:
    """Posts to one address, in order, on a thread of its own. It never tries twice."""

    def __init__(self, address: WebhookAddress, secret: str, attempts: deque[Attempt]) -> None:
        self._address = address
        self._secret = secret
        self._attempts = attempts
        self._waiting: queue.Queue[Delivery | None] = queue.Queue()
        self._is_dismissed = False
        threading.Thread(target=self._work, name="sandbox-webhook", daemon=True).start()

    def send(self, delivery: Delivery) -> None:
        self._waiting.put(delivery)

    def wait(self) -> None:
        self._waiting.join()

    def stop(self) -> None:
        """Deliveries that are still waiting are dropped."""
        self._is_dismissed = True
        self._waiting.put(None)

    def _work(self) -> None:
        while delivery := self._waiting.get():
            if not self._is_dismissed:
                self._attempts.append(Attempt(delivery, self._post(delivery)))
            self._waiting.task_done()
        self._waiting.task_done()

    def _post(self, delivery: Delivery) -> int | None:
        # Not requests, which would follow a redirect or a proxy setting away from loopback.
        to = self._address
        with closing(http.client.HTTPConnection(to.host, to.port, _PATIENCE_SECONDS)) as connection:
            try:
                connection.request("POST", to.target, delivery.body, delivery.headers(self._secret))
                return connection.getresponse().status
            except (OSError, http.client.HTTPException):
                return None
