"""Sending one request: what is retried, what is waited out, and what is an error."""

import json
import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import requests

from stacktool.errors import AuthError, RemoteError, UnsettledError
from stacktool.github.pacing import WRITES_A_MINUTE, Cost, Pace
from stacktool.github.session import Chores, WatchedBody, open_session
from stacktool.github.tokens import Token, how_to_get_token
from stacktool.model.runtime import Clock, Progress
from stacktool.web import READ_PAUSES, USER_AGENT, ca_bundle, explaining_failures

REST_VERSION = "2022-11-28"
TIMEOUT_SECONDS = 30
REQUESTS_IN_FLIGHT = 5

_HASTY_SECONDS = 2
_EXCHANGES_KEPT = 20
_LONGEST_WAIT_SECONDS = 3700
_RATE_LIMIT_TEXT = re.compile(r"rate limit|abuse detection|submitted too quickly", re.IGNORECASE)


class Preferences(NamedTuple):
    """The user's own. A proxy named here outweighs the proxy variables."""

    proxy: str | None = None
    rate_limit_waits: int = 6
    first_wait_seconds: int = 60


@dataclass(frozen=True)
class HttpReply:
    status: int
    headers: Mapping[str, str]  # names in lower case
    body: Any  # None if it was not JSON

    @property
    def message(self) -> str:
        body = self.body if isinstance(self.body, dict) else {}
        details = (e.get("message") if isinstance(e, dict) else e for e in body.get("errors") or ())
        return " ".join(str(part) for part in (body.get("message"), *details) if part)


def is_rate_limit(error: Mapping[str, Any]) -> bool:
    """For one entry of a GraphQL reply's `errors`."""
    return error.get("type") in {"RATE_LIMITED", "RATE_LIMIT"} or bool(
        _RATE_LIMIT_TEXT.search(str(error.get("message")))
    )


class Connection:
    def __init__(
        self,
        host: str,
        token: Token,
        env: Mapping[str, str],
        clock: Clock,
        progress: Progress,
        preferences: Preferences | None = None,
    ) -> None:
        self._preferences = preferences or Preferences()
        self.exchanges: deque[str] = deque(maxlen=_EXCHANGES_KEPT)  # for `rage`
        self.host = host
        self.token = token
        self.ca_bundle = ca_bundle(env)
        self.is_patient = True
        self.clock = clock
        self._progress = progress
        self.chores = Chores()
        self.pauses = 0  # so far; what was read before one is out of date after it
        self._pause = threading.Lock()
        self._pace = Pace()
        self._in_flight = threading.BoundedSemaphore(REQUESTS_IN_FLIGHT)
        self._is_closed = False
        self._session = open_session()
        self._session.headers["User-Agent"] = USER_AGENT
        # As `auth` rather than a header, or requests would prefer an entry in ~/.netrc.
        self._session.auth = self._authorize

    def _authorize(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self.token.secret}"
        return request

    @property
    def proxies(self) -> dict[str, str]:
        """A new one each time, since requests adds the environment's to it."""
        return {"https": proxy} if (proxy := self._preferences.proxy) else {}

    def close(self) -> None:
        self._is_closed = True
        self._session.close()

    def get(self, url: str) -> HttpReply:
        return self._request("GET", url, None, writes=False)

    def query(self, url: str, payload: object) -> HttpReply:
        return self._request("POST", url, payload, writes=False)

    def take_turn(self, cost: Cost, prepared_after: int) -> bool:
        """Wait until a write may be sent. False if there was a pause since it was prepared."""
        with self._pause:
            turn = self._pace.next_turn(cost, now := self.clock.now())
            if turn > now:
                self._count_down(f"GitHub's limit of {WRITES_A_MINUTE} writes a minute", turn)
            if self.pauses != prepared_after:
                return False
            self._pace.spend(cost, now)
            return True

    def write_once(self, url: str, payload: object) -> HttpReply:
        """After `take_turn`. A rate limit's refusal is returned, for the caller to wait out."""
        return self._once(partial(self._exchange, "POST", url, payload), writes=True)

    def rest(self, verb: str, url: str, payload: object) -> HttpReply:
        """In place of PyGithub, which takes a proxy only from the environment."""
        reply = self._request(verb, url, payload, writes=verb != "GET")
        if reply.status in (301, 307):
            raise UnsettledError("The repository was renamed just now.")
        return HttpReply(200, reply.headers, reply.body) if 200 <= reply.status < 300 else reply

    def _request(self, verb: str, url: str, payload: object, *, writes: bool) -> HttpReply:
        return self.send(partial(self._exchange, verb, url, payload), writes=writes)

    def _exchange(self, verb: str, url: str, payload: object) -> HttpReply:
        is_rest = not url.endswith("/graphql") or verb == "GET"
        sent_headers = {"X-GitHub-Api-Version": REST_VERSION} if is_rest else {}
        content: Any = None
        if payload is not None:
            sent_headers["Content-Type"] = "application/json"
            content = WatchedBody(json.dumps(payload).encode(), self.chores.note_sent)
        self.chores.note_sending()
        try:
            response = self._session.request(
                verb,
                url,
                data=content,
                headers=sent_headers,
                proxies=self.proxies,
                timeout=(TIMEOUT_SECONDS if self.is_patient else _HASTY_SECONDS, TIMEOUT_SECONDS),
                verify=self.ca_bundle or True,
                allow_redirects=False,
            )
        finally:
            self.chores.note_ended()
        try:
            body = response.json()
        except ValueError:
            body = None
        headers = {name.lower(): value for name, value in response.headers.items()}
        return HttpReply(response.status_code, headers, body)

    def send(self, attempt: Callable[[], HttpReply], *, writes: bool) -> HttpReply:
        """A write is repeated only when GitHub has said that it did not carry it out."""
        pauses = iter(READ_PAUSES if self.is_patient and not writes else ())
        waits = 0
        while True:
            # Even a read is not sent while another thread waits out a rate limit.
            while not self.take_turn(Cost(0, int(writes)), self.pauses):
                pass
            try:
                reply = self._once(attempt, writes)
            except UnsettledError as error:
                if (pause := next(pauses, None)) is not None:
                    self.clock.sleep(pause)
                    continue
                raise (error if writes else RemoteError(error.message)) from error.__cause__
            if not was_turned_away(reply):
                return reply
            self.wait_out(reply, waits, writes=writes)
            waits += 1

    def wait_out(self, reply: HttpReply, earlier_waits: int, *, writes: bool = False) -> None:
        seconds = self._seconds_to_wait(reply.headers, earlier_waits)
        if (
            not self.is_patient
            or earlier_waits >= self._preferences.rate_limit_waits
            or seconds > _LONGEST_WAIT_SECONDS
        ):
            raise RemoteError(
                f"GitHub's rate limit has not lifted: {self.redact(reply.message)}",
                "Wait for an hour, then run the same command again; it continues from here.",
            )
        end = self.clock.now() + seconds
        with self._pause:
            self._pace.counts_every_write |= writes
            self._count_down("GitHub's rate limit", end)

    def _count_down(self, reason: str, end: float) -> None:
        while (left := end - self.clock.now()) > 0:
            if self._is_closed:  # Or Ctrl-C would have to wait for this thread.
                raise RemoteError(f"Stopped while waiting for {reason}.")
            self._progress.waiting(reason, math.ceil(left))
            self.clock.sleep(min(left, 1))
        self._progress.waiting(reason, 0)
        self.pauses += 1

    def redact(self, text: str) -> str:
        return text.replace(self.token.secret, "***")

    def _once(self, attempt: Callable[[], HttpReply], writes: bool) -> HttpReply:
        started, outcome = time.monotonic(), "no answer"
        try:
            with self._in_flight, explaining_failures(self.host, self.token.secret):
                reply = attempt()
            outcome = f"HTTP {reply.status} {reply.headers.get('x-github-request-id', '')}".strip()
        finally:
            kind, seconds = "write" if writes else "read", time.monotonic() - started
            self.exchanges.append(f"{kind}, {seconds:.2f} s, {outcome}")
        if reply.status == 401:
            raise AuthError(
                f"{self.host} rejected the token from {self.token.source}; it may have expired.",
                how_to_get_token(self.host),
            )
        if reply.status >= 500:
            raise UnsettledError(f"{self.host} answered with HTTP {reply.status}.")
        return reply

    def _seconds_to_wait(self, headers: Mapping[str, str], earlier_waits: int) -> float:
        if (told := headers.get("retry-after", "")).isdecimal():
            return max(int(told), 1)
        reset = headers.get("x-ratelimit-reset", "")
        if headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
            # The floor grows, in case our clock runs ahead of GitHub's.
            return max(int(reset) - self.clock.now(), 0) + float(3**earlier_waits)
        return float(max(self._preferences.first_wait_seconds, 1) * 2**earlier_waits)


def was_turned_away(reply: HttpReply) -> bool:
    if reply.status == 200 and isinstance(reply.body, dict) and not reply.body.get("data"):
        return any(map(is_rate_limit, reply.body.get("errors") or ()))
    if reply.status == 403:
        is_spent = reply.headers.get("x-ratelimit-remaining") == "0"
        is_told = "retry-after" in reply.headers
        return is_spent or is_told or bool(_RATE_LIMIT_TEXT.search(reply.message))
    return reply.status == 429
