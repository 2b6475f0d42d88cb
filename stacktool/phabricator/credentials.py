"""Which server to ask, and the user's token for that server and never for another."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stacktool.errors import AuthError, ConfigError
from stacktool.model.settings.config import CONFIG_FILE

URL_VARIABLE = "STACKTOOL_PHABRICATOR_URL"
TOKEN_VARIABLE = "STACKTOOL_PHABRICATOR_TOKEN"
URL_HINT = f"Set `url` under [revisions] in the trunk's {CONFIG_FILE}, or set {URL_VARIABLE}."

# Phabricator always lives at the root of its host. `~/.arcrc` names its API.
_SERVER = re.compile(
    r"(https?)://([a-z0-9_][a-z0-9_.-]*|\[[0-9a-f:]+\])(?::([0-9]{1,5}))?(?:/api)?/*", re.ASCII
)
_USUAL_PORTS = {"http": "80", "https": "443"}


@dataclass(frozen=True)
class Credentials:
    """A server's URL, the user's token for it, and where that token was found."""

    url: str
    token: str = field(repr=False)
    source: str


def server_url(text: str) -> str | None:
    """One spelling for each scheme, host and port."""
    if not (match := _SERVER.fullmatch(text.strip().lower())) or int(match[3] or 0) > 65535:
        return None
    scheme, host, port = match.groups()
    return f"{scheme}://{host}" + ("" if port in (None, _USUAL_PORTS[scheme]) else f":{port}")


def find_credentials(configured: str | None, env: Mapping[str, str]) -> Credentials:
    """`configured` comes from a repository, so the token in the environment never goes there."""
    chosen = env.get(URL_VARIABLE)
    if not (named := chosen or configured):
        raise ConfigError("This repository does not say where its Phabricator is.", URL_HINT)
    if (url := server_url(named)) is None:
        # Not quoted, since it may hold a password.
        raise ConfigError(
            f"The Phabricator URL in {URL_VARIABLE if chosen else 'the repository'} "
            "is not of the form https://HOST.",
            URL_HINT,
        )
    token, source = env.get(TOKEN_VARIABLE, "").strip(), TOKEN_VARIABLE
    unused = f" {TOKEN_VARIABLE} counts only with {URL_VARIABLE}." if token else ""
    if not (chosen and token):
        token, source = _saved_token(url, env), "~/.arcrc"
    if not token:
        raise AuthError(f"No Conduit token for {url} was found.{unused}", how_to_get_token(url))
    if not re.fullmatch(r"[\w-]+", token, re.ASCII):
        raise AuthError(f"The Conduit token from {source} is malformed.", how_to_get_token(url))
    return Credentials(url, token, source)


def how_to_get_token(url: str) -> str:
    return (
        f"Run `arc install-certificate {url}`, or get a token at {url}/conduit/login/ and set "
        f"{URL_VARIABLE} and {TOKEN_VARIABLE}."
    )


def _saved_token(url: str, env: Mapping[str, str]) -> str:
    if not env.get("HOME") or not (path := Path(env["HOME"], ".arcrc")).is_file():
        return ""
    try:
        hosts = json.loads(path.read_bytes()).get("hosts") or {}
        tokens = [entry.get("token") for name, entry in hosts.items() if server_url(name) == url]
    except (OSError, ValueError, AttributeError, RecursionError):
        # The parser's own message may quote the token.
        raise ConfigError(f"{path} is not arc's JSON.", "Correct or remove it.") from None
    return str(next(filter(None, tokens), "")).strip()
