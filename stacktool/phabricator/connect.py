"""From a URL and the user's surroundings to a client."""

from collections.abc import Mapping

from stacktool.model.runtime import Clock
from stacktool.phabricator.client import Phabricator
from stacktool.phabricator.conduit import Conduit
from stacktool.phabricator.credentials import find_credentials

__all__ = ["Phabricator", "connect"]


def connect(url: str | None, env: Mapping[str, str], clock: Clock) -> Phabricator:
    """`url` is what the trunk's files say. Nothing is sent yet."""
    return Phabricator(Conduit(find_credentials(url, env), env, clock))
