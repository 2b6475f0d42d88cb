"""Acting as a GitHub App: finding where it is installed, and getting tokens for those places."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import datetime
from itertools import count
from typing import Any, NamedTuple

from github import Auth

from stacktool.errors import AuthError, ConfigError, RemoteError
from stacktool.github.connection import Connection, HttpReply
from stacktool.github.tokens import Token
from stacktool.model.remote import rest_url
from stacktool.model.runtime import Clock, Progress

_PAGE = 100
_TOKEN_SECONDS = 3600


class NotInstalledError(AuthError):
    """The App has no access to that repository, or no longer."""


class Grant(NamedTuple):
    token: Token
    expires: float


class App:
    def __init__(
        self, host: str, app_id: str, private_key: str, env: Mapping[str, str], clock: Clock
    ) -> None:
        self._host = host
        self._env = env
        self._clock = clock
        try:
            self._auth = Auth.AppAuth(app_id, private_key)
            self._auth.create_jwt()
        except Exception:  # Each layer beneath has its own kinds, and some quote the key.
            raise ConfigError(
                "The App's key is not an RSA private key in PEM form.",
                "Generate one on the App's settings page.",
            ) from None

    def installation_of(self, slug: str, progress: Progress) -> int:
        reply = self._send(self._jwt(), "GET", f"/repos/{slug}/installation", None, progress)
        if reply.status == 404:
            raise NotInstalledError(f"The App is not installed on {slug}.")
        return int(_body(reply)["id"])

    def installations(self, progress: Progress) -> list[int]:
        found = self._pages(self._jwt(), "/app/installations", None, progress)
        return [int(each["id"]) for each in found if not each.get("suspended_at")]

    def repositories(self, installation: int, progress: Progress) -> list[str]:
        """Those that can still be written to."""
        token = self._grant(installation, {"permissions": {"metadata": "read"}}, progress).token
        found = self._pages(token, "/installation/repositories", "repositories", progress)
        return [str(each["full_name"]) for each in found if not each.get("archived")]

    def grant(self, installation: int, slug: str, progress: Progress) -> Grant:
        """Good for that repository alone."""
        return self._grant(installation, {"repositories": [slug.partition("/")[2]]}, progress)

    def _grant(self, installation: int, request: object, progress: Progress) -> Grant:
        asked = self._clock.now()
        path = f"/app/installations/{installation}/access_tokens"
        reply = self._send(self._jwt(), "POST", path, request, progress)
        if reply.status in (403, 404, 422):
            raise NotInstalledError(f"Installation {installation} gave no token: {reply.message}")
        body = _body(reply)
        # Our clock may run behind GitHub's.
        expires = min(
            datetime.fromisoformat(body["expires_at"]).timestamp(), asked + _TOKEN_SECONDS
        )
        return Grant(Token(body["token"], "the App's installation"), expires)

    def _jwt(self) -> Token:
        return Token(self._auth.create_jwt(), "the App's id and key")

    def _pages(self, token: Token, path: str, key: str | None, progress: Progress) -> Iterator[Any]:
        for page in count(1):
            reply = self._send(token, "GET", f"{path}?per_page={_PAGE}&page={page}", None, progress)
            found = _body(reply)[key] if key else _body(reply)
            yield from found
            if len(found) < _PAGE:
                return

    def _send(
        self, token: Token, verb: str, path: str, request: object, progress: Progress
    ) -> HttpReply:
        with closing(Connection(self._host, token, self._env, self._clock, progress)) as connection:
            return connection.rest(verb, rest_url(self._host) + path, request)


def _body(reply: HttpReply) -> Any:
    if reply.status != 200 or reply.body is None:
        raise RemoteError(f"GitHub answered the App with HTTP {reply.status}. {reply.message}")
    return reply.body
