"""From a git remote to the GitHub repository behind it."""

import re
import shlex
import subprocess
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from stacktool.errors import ConfigError
from stacktool.git.clone import Clone
from stacktool.git.fixed_settings import with_settings
from stacktool.git.runner import without_credentials
from stacktool.model.remote import (
    PUBLIC_HOST,
    RepoId,
    is_cloud_host,
    is_host,
    parse_remote_url,
    web_host,
)

_OTHER_FORGES = {"gitlab.com", "bitbucket.org", "codeberg.org", "git.sr.ht"}


class Remote(NamedTuple):
    """A git remote, and the GitHub repository that it names."""

    name: str
    push_url: str
    repo: RepoId


def choose_remote(clone: Clone, preferred: str | None = None) -> str:
    names = clone.remotes()
    if chosen := clone.settings.get("stacktool.remote"):
        if chosen in names:
            return chosen
        raise ConfigError(
            f"stacktool.remote names the remote {chosen}, which this clone does not have.",
            "Name one from `git remote` with `git config stacktool.remote NAME`.",
        )
    for name in (preferred, "origin", *(names if len(names) == 1 else [])):
        if name is not None and name in names:
            return name
    if not names:
        raise ConfigError(
            "This repository has no remote.", "Add its GitHub URL with `git remote add origin URL`."
        )
    raise ConfigError(
        f"There is no remote named origin, and several others: {', '.join(names)}.",
        "Choose one with `git config stacktool.remote NAME`.",
    )


def locate(clone: Clone, name: str, gh_host: str | None) -> Remote:
    """`gh_host`, from GH_HOST, supplies the API's port, which an ssh URL cannot carry."""
    settings = clone.settings
    urls = clone.all_values(f"remote.{name}.pushurl") or clone.all_values(f"remote.{name}.url")
    push_url, written = urls[0], parse_remote_url(urls[0])
    if not all(urls) or any(key.startswith("url.") for key in settings):
        push_url = clone.runner.run("remote", "get-url", "--push", "--", name).text
    url = parse_remote_url(push_url) or written
    if url and url.over_ssh and written and not written.over_ssh:
        url = written
    if url is None or url.repo.host in _OTHER_FORGES:
        raise ConfigError(
            f"The remote {name} is not a GitHub repository: {without_credentials(push_url)}",
            "Choose another with `git config stacktool.remote NAME`.",
        )
    host = settings.get("stacktool.host", "").lower()
    if host and not is_host(host):
        raise ConfigError(
            f"stacktool.host is not a host name: {host}",
            "Set it like `git config stacktool.host github.example.com`.",
        )
    if not host:
        host = _resolve_ssh_alias(clone, url.repo.host, gh_host) if url.over_ssh else url.repo.host
    return Remote(name, push_url, replace(url.repo, host=host))


def with_remote_for(clone: Clone, known: Remote, repo: RepoId) -> tuple[Clone, Remote]:
    """Add a remote for `repo` for this command only, leaving the user's settings alone.

    Its URL has the form of `known`'s, which must be on the same host.
    """
    path = re.compile(rf"{re.escape(known.repo.slug)}(?=(?:\.git)?/?$)", re.IGNORECASE)
    url, found = path.subn(repo.slug, known.push_url)
    if not found:
        raise ConfigError(
            f"This clone has no remote for {repo.slug}.", "Add one with `git remote add NAME URL`."
        )
    name = f"stacktool-{repo.owner}"
    env = with_settings(clone.runner.env, {f"remote.{name}.url": url})
    return replace(clone, runner=clone.runner.with_env(env)), Remote(name, url, repo)


def _resolve_ssh_alias(clone: Clone, alias: str, gh_host: str | None) -> str:
    if is_cloud_host(alias):
        return alias
    gh_hostname = gh_host and gh_host.rsplit(":", 1)[0]
    host = alias if alias == gh_hostname else web_host(_ssh_hostname(clone, alias))
    if gh_host and host == gh_hostname:
        return gh_host
    return PUBLIC_HOST if host.startswith(f"{PUBLIC_HOST}-") else host


def _ssh_hostname(clone: Clone, alias: str) -> str:
    """`ssh -G` prints the settings for a host and connects to nothing."""
    env = clone.runner.env
    custom = env.get("GIT_SSH_COMMAND") or clone.settings.get("core.sshcommand") or "ssh"
    try:
        program = custom if Path(shlex.split(custom)[0]).name == "ssh" else "ssh"
        shown = subprocess.run(
            ["/bin/sh", "-c", f'{program} -G "$0"', alias],
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=10,
        ).stdout
    except (ValueError, IndexError, subprocess.TimeoutExpired):
        return alias
    names = (line.split()[-1] for line in shown.splitlines() if line.startswith("hostname "))
    return next(filter(is_host, names), alias)
