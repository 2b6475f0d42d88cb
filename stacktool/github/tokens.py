"""Finding the user's token for one host, and never for another."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from stacktool.errors import AuthError
from stacktool.github.ghstackrc import GhstackSettings
from stacktool.model.remote import is_cloud_host

_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_HELPER_SECONDS = 30


@dataclass(frozen=True)
class Token:
    """A secret for GitHub's API, and where it was found."""

    secret: str = field(repr=False)
    source: str


def find_token(
    host: str,
    directory: Path,
    env: Mapping[str, str],
    ghstack: GhstackSettings | None,
    host_is_users_choice: Callable[[], bool],
) -> Token:
    """`host_is_users_choice` is false where a file in some repository named the host."""
    named = env.get("GH_HOST", "").lower()
    if is_cloud_host(host):
        variables: tuple[str, ...] = _CLOUD_VARIABLES
    elif named == host or (not named and host_is_users_choice()):
        variables = _SERVER_VARIABLES
    else:
        variables = ()
    for secret, source in _candidates(host, directory, env, variables, ghstack):
        if secret := (secret or "").strip():
            if not (secret.isascii() and secret.isprintable()) or " " in secret:
                raise AuthError(f"The token from {source} is malformed.", how_to_get_token(host))
            return Token(secret, source)
    raise AuthError(f"No token for {host} was found.", how_to_get_token(host))


def how_to_get_token(host: str) -> str:
    variables = "GH_TOKEN" if is_cloud_host(host) else f"GH_HOST={host} and GH_ENTERPRISE_TOKEN"
    return (
        f"Run `gh auth login --hostname {host}`, or create a token with the repo scope at "
        f"https://{host}/settings/tokens and set {variables}. Check it with `stacktool auth`."
    )


def _candidates(
    host: str,
    directory: Path,
    env: Mapping[str, str],
    variables: tuple[str, ...],
    ghstack: GhstackSettings | None,
) -> Iterator[tuple[str | None, str]]:
    for name in variables:
        yield env.get(name), name
    if ghstack and ghstack.host == host:
        yield ghstack.token, str(ghstack.path)
    # gh would hand back the variables that were just ruled out for this host.
    quiet = {key: value for key, value in env.items() if key not in _SERVER_VARIABLES}
    quiet |= {"GIT_TERMINAL_PROMPT": "0", "GIT_ASKPASS": "", "GCM_INTERACTIVE": "never"}
    quiet |= {"GH_NO_UPDATE_NOTIFIER": "1"}
    if _gh_may_have_a_token(quiet):
        command = ["gh", "auth", "token", "--hostname", host]
        yield _ask(command, "", directory, quiet), "gh auth token"
    question = f"protocol=https\nhost={host}\n\n"
    for line in _ask(["git", "credential", "fill"], question, directory, quiet).split("\n"):
        if line.startswith("password="):
            yield line.removeprefix("password="), "git's credential helper"


def _gh_may_have_a_token(env: Mapping[str, str]) -> bool:
    """gh takes a tenth of a second to say that it has never logged in."""
    if (program := shutil.which("gh", path=env.get("PATH", os.defpath))) is None:
        return False
    settings = env.get("XDG_CONFIG_HOME") or f"{env.get('HOME', '')}/.config"
    # Each login leaves this file, even one whose token goes to the keyring.
    hosts = Path(env.get("GH_CONFIG_DIR") or f"{settings}/gh", "hosts.yml")
    try:
        if hosts.exists() or any(map(env.get, _CLOUD_VARIABLES)):
            return True
        # A script, or a link to a launcher such as snap's, may keep its token anywhere.
        with (real := Path(program).resolve()).open("rb") as file:
            return real.name != "gh" or file.read(2) == b"#!"
    except OSError:
        return True


def _ask(command: list[str], question: str, directory: Path, env: Mapping[str, str]) -> str:
    try:
        answer = subprocess.run(
            command,
            input=question,
            cwd=directory,
            env=env,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_HELPER_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return answer.stdout if answer.returncode == 0 else ""
