"""Sending one request: what is retried, what is waited out, and what is an error."""

import math
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import requests

from stacktool.errors import AuthError, RemoteError, UnsettledError
from stacktool.github.tokens import Token, how_to_get_token
from stacktool.model.runtime import Clock, Progress
from stacktool.web import READ_PAUSES, USER_AGENT, ca_bundle, explaining_failures

REST_VERSION = "2022-11-28"
TIMEOUT_SECONDS = 30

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
class Reply:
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
        self._pause = threading.Lock()
        self._session = requests.Session()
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
        self._session.close()

    def get(self, url: str) -> Reply:
        return self._request("GET", url, None, writes=False)

    def post(self, url: str, payload: object, *, writes: bool) -> Reply:
        return self._request("POST", url, payload, writes=writes)

    def rest(self, verb: str, url: str, payload: object) -> Reply:
        """In place of PyGithub, which takes a proxy only from the environment."""
        reply = self._request(verb, url, payload, writes=verb != "GET")
        if reply.status in (301, 307):
            raise UnsettledError("The repository was renamed just now.")
        return Reply(200, reply.headers, reply.body) if 200 <= reply.status < 300 else reply

    def _request(self, verb: str, url: str, payload: object, *, writes: bool) -> Reply:
        is_rest = not url.endswith("/graphql") or verb == "GET"

        def attempt() -> Reply:
            response = self._session.request(
                verb,
                url,
                json=payload,
                headers={"X-GitHub-Api-Version": REST_VERSION} if is_rest else None,
                proxies=self.proxies,
                timeout=(TIMEOUT_SECONDS if self.is_patient else _HASTY_SECONDS, TIMEOUT_SECONDS),
                verify=self.ca_bundle or True,
                allow_redirects=False,
            )
            try:
                body = response.json()
            except ValueError:
                body = None
            headers = {name.lower(): value for name, value in response.headers.items()}
            return Reply(response.status_code, headers, body)

        return self.send(attempt, writes=writes)

    def send(self, attempt: Callable[[], Reply], *, writes: bool) -> Reply:
        """A write is repeated only when GitHub has said that it did not carry it out."""
        pauses = iter(READ_PAUSES if self.is_patient and not writes else ())
        waits = 0
        while True:
            try:
                reply = self._once(attempt, writes)
            except UnsettledError as error:
                if (pause := next(pauses, None)) is not None:
                    self.clock.sleep(pause)
                    continue
                raise (error if writes else RemoteError(error.message)) from error.__cause__
            if not _was_turned_away(reply):
                return reply
            self.wait_out(reply, waits)
            waits += 1

    def wait_out(self, reply: Reply, earlier_waits: int) -> None:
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
            while (left := end - self.clock.now()) > 0:
                self._progress.waiting("GitHub's rate limit", math.ceil(left))
                self.clock.sleep(min(left, 1))
            self._progress.waiting("GitHub's rate limit", 0)

    def redact(self, text: str) -> str:
        return text.replace(self.token.secret, "***")

    def _once(self, attempt: Callable[[], Reply], writes: bool) -> Reply:
        with self._pause:  # Send nothing while another thread waits out a rate limit.
            pass
        started, outcome = time.monotonic(), "no answer"
        try:
            with explaining_failures(self.host, self.token.secret):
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


def _was_turned_away(reply: Reply) -> bool:
    if reply.status == 200 and isinstance(reply.body, dict) and not reply.body.get("data"):
        return any(map(is_rate_limit, reply.body.get("errors") or ()))
    if reply.status == 403:
        is_spent = reply.headers.get("x-ratelimit-remaining") == "0"
        is_told = "retry-after" in reply.headers
        return is_spent or is_told or bool(_RATE_LIMIT_TEXT.search(reply.message))
    return reply.status == 429
