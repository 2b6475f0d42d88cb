"""Whose token the server works with: one that it was given, or an App's for each repository."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from stacktool.bot.events import Event, catch_up
from stacktool.bot.server import logs
from stacktool.bot.server.store import DeliveryStore
from stacktool.github.apps import App, Grant, NotInstalledError
from stacktool.github.tokens import Token
from stacktool.model.runtime import Clock, Progress

# Of a token's hour. The work that it is handed to must have time to end.
_LEAST_SECONDS_LEFT = 50 * 60


class Access(Protocol):
    """Where the server gets tokens, and finds its repositories."""

    def token(self, event: Event, progress: Progress) -> Token: ...

    def discard_token(self, event: Event) -> bool:
        """GitHub has rejected the token. Returns whether there may be a better one."""

    def discover(self, store: DeliveryStore, progress: Progress) -> Iterator[Event]:
        """A catch-up for each repository."""


class TokenAccess:
    """One fixed token for every repository."""

    def __init__(self, token: Token) -> None:
        self._token = token

    def token(self, event: Event, progress: Progress) -> Token:
        return self._token

    def discard_token(self, event: Event) -> bool:
        return False

    def discover(self, store: DeliveryStore, progress: Progress) -> Iterator[Event]:
        """A person's token reaches many repositories that never asked for a bot."""
        return map(catch_up, store.repositories())


class AppAccess:
    """A GitHub App, with a short-lived token for each repository."""

    def __init__(self, app: App, clock: Clock) -> None:
        self._app = app
        self._clock = clock
        # Without a lock: at worst two threads ask for a token each.
        self._grants: dict[str, Grant] = {}

    def token(self, event: Event, progress: Progress) -> Token:
        grant = self._grants.get(event.slug.lower())
        if grant is None or grant.expires - self._clock.now() < _LEAST_SECONDS_LEFT:
            grant = self._grants[event.slug.lower()] = self._ask(event, progress)
        return grant.token

    def discard_token(self, event: Event) -> bool:
        self._grants.pop(event.slug.lower(), None)
        return True

    def discover(self, store: DeliveryStore, progress: Progress) -> Iterator[Event]:
        for installation in self._app.installations(progress):
            try:
                slugs = self._app.repositories(installation, progress)
            except NotInstalledError as error:
                logs.warn("installation skipped", error=error.message)
            else:
                yield from (catch_up(slug, installation) for slug in slugs)

    def _ask(self, event: Event, progress: Progress) -> Grant:
        if event.installation is not None:
            with suppress(NotInstalledError):  # It may have been installed anew since.
                return self._app.grant(event.installation, event.slug, progress)
        return self._app.grant(
            self._app.installation_of(event.slug, progress), event.slug, progress
        )
