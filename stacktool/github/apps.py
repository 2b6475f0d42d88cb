"""Acting as a GitHub App: finding where it is installed, and getting tokens for those places."""

from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from typing import Any, NamedTuple

from github.Auth import AppAuth
from github.Installation import Installation
from github.InstallationAuthorization import InstallationAuthorization
from github.PaginatedList import PaginatedList

from stacktool.errors import AuthError, ConfigError, RemoteError
from stacktool.github.connection import Connection, RestRefusedError
from stacktool.github.pygithub import PyGithub
from stacktool.github.tokens import Token
from stacktool.model.runtime import Clock, Progress

_TOKEN_SECONDS = 3600


class NotInstalledError(AuthError):
    """The App has no access to that repository, or no longer."""


class Grant(NamedTuple):
    """An installation token, and when it expires."""

    token: Token
    expires: float


class App:
    """A GitHub App, known by its id and private key.

    `GithubIntegration` is not used: it opens a session of its own, and cannot limit a token
    to one repository.
    """

    def __init__(
        self, host: str, app_id: str, private_key: str, env: Mapping[str, str], clock: Clock
    ) -> None:
        self._host = host
        self._env = env
        self._clock = clock
        try:
            self._auth = AppAuth(app_id, private_key)
            self._auth.create_jwt()
        except Exception:  # Each library beneath has its own exceptions, and some quote the key.
            raise ConfigError(
                "The App's key is not an RSA private key in PEM form.",
                "Generate one on the App's settings page.",
            ) from None

    def installation_of(self, slug: str, progress: Progress) -> int:
        with self._signed_in(self._jwt(), progress) as api:
            try:
                reply = api.requestJsonAndCheck("GET", f"/repos/{slug}/installation")
            except RestRefusedError as error:
                if error.status == 404:
                    raise NotInstalledError(f"The App is not installed on {slug}.") from None
                raise
            return Installation(api, *reply).id

    def installations(self, progress: Progress) -> list[int]:
        with self._signed_in(self._jwt(), progress) as api:
            found = PaginatedList(Installation, api, "/app/installations")
            return [each.id for each in found if not each.suspended_at]

    def repositories(self, installation: int, progress: Progress) -> list[str]:
        """The names of the installation's repositories, without the archived ones."""
        token = self._grant(installation, {"permissions": {"metadata": "read"}}, progress).token
        with self._signed_in(token, progress) as api:
            found = map(api.as_listed, Installation(api, {}, {"id": installation}).get_repos())
            return [each.full_name for each in found if not each.archived]

    def grant(self, installation: int, slug: str, progress: Progress) -> Grant:
        """A token for that repository alone."""
        return self._grant(installation, {"repositories": [slug.partition("/")[2]]}, progress)

    def _grant(self, installation: int, scope: dict[str, Any], progress: Progress) -> Grant:
        asked = self._clock.now()
        path = f"/app/installations/{installation}/access_tokens"
        with self._signed_in(self._jwt(), progress) as api:
            try:
                reply = api.requestJsonAndCheck("POST", path, input=scope)
            except RestRefusedError as error:
                if error.status in (403, 404, 422):
                    raise NotInstalledError(
                        f"Installation {installation} gave no token: {error.reason}"
                    ) from None
                raise
            granted = InstallationAuthorization(api, *reply)
        if not granted.token:
            raise RemoteError(f"GitHub's answer for installation {installation} holds no token.")
        # Our clock may run behind GitHub's.
        expires = min(granted.expires_at.timestamp(), asked + _TOKEN_SECONDS)
        return Grant(Token(granted.token, "the App's installation"), expires)

    def _jwt(self) -> Token:
        return Token(self._auth.create_jwt(), "the App's id and key")

    @contextmanager
    def _signed_in(self, token: Token, progress: Progress) -> Iterator[PyGithub]:
        with closing(Connection(self._host, token, self._env, self._clock, progress)) as connection:
            yield PyGithub(connection)
