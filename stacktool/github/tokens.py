"""Finding the user's token for one host, and never for another."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from stacktool.errors import AuthError, ConfigError
from stacktool.model.remote import PUBLIC_HOST, is_cloud_host

if TYPE_CHECKING:
    from stacktool.model.personal import Setting

_CLOUD_VARIABLES = ("GH_TOKEN", "GITHUB_TOKEN")
_SERVER_VARIABLES = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_HELPER_SECONDS = 30


@dataclass(frozen=True)
class Token:
    secret: str = field(repr=False)
    source: str


@dataclass(frozen=True)
class GhstackSettings:
    """What we read from `.ghstackrc`. The file is never written."""

    path: Path
    values: Mapping[str, str] = field(repr=False)

    @property
    def host(self) -> str:
        return self.values.get("github_url", PUBLIC_HOST).lower()

    @property
    def token(self) -> str | None:
        return self.values.get("github_oauth")

    @property
    def remote(self) -> str | None:
        return self.values.get("remote_name")

    def is_for(self, host: str) -> bool:
        """One host's reviewers or proxy are of no use on another. The token is stricter still."""
        return "github_url" not in self.values or self.host == host

    def for_any_host(self) -> "GhstackSettings":
        """The remote's name applies before the host is known."""
        return GhstackSettings(self.path, {"remote_name": self.remote} if self.remote else {})

    def value_of(self, setting: "Setting") -> str | None:
        return self.values.get(setting.ghstack_name or "") if setting.is_inherited else None


def read_ghstack_settings(
    start: Path, env: Mapping[str, str], is_tracked: Callable[[Path], bool]
) -> GhstackSettings | None:
    """The nearest file, as ghstack finds it, but never one that the repository supplied."""
    nearby = (folder / ".ghstackrc" for folder in (start, *start.parents))
    personal = env.get("GHSTACKRC_PATH") or (env.get("HOME") and f"{env['HOME']}/.ghstackrc")
    path = next((path for path in nearby if path.is_file() and not is_tracked(path)), None)
    if path is None and personal and Path(personal).is_file():
        path = Path(personal)
    if path is None:
        return None
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(path.read_text(encoding="utf-8-sig"))
    except (OSError, ValueError, configparser.Error):
        # The parser's own message quotes the line, which may hold the token.
        raise ConfigError(
            f"{path} cannot be read as an INI file.", "Correct or remove it."
        ) from None
    values = dict(parser["ghstack"]) if parser.has_section("ghstack") else {}
    # ghstack reads the file with interpolation, so its users have doubled each percent sign.
    return GhstackSettings(path, {key: value.replace("%%", "%") for key, value in values.items()})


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
