"""A remote that exists for one command, so that the user's settings are left alone."""

import re
from dataclasses import replace

from stacktool.errors import ConfigError
from stacktool.git.clone import Clone
from stacktool.git.pinned import with_settings
from stacktool.git.remotes import Remote
from stacktool.git.runner import Runner
from stacktool.model.remote import RepoId


def with_remote_for(clone: Clone, known: Remote, repo: RepoId) -> tuple[Clone, Remote]:
    """It is reached as `known` is, which must be on the same host."""
    path = re.compile(rf"{re.escape(known.repo.slug)}(?=(?:\.git)?/?$)", re.IGNORECASE)
    url, found = path.subn(repo.slug, known.push_url)
    if not found:
        raise ConfigError(
            f"This clone has no remote for {repo.slug}.", "Add one with `git remote add NAME URL`."
        )
    name = f"stacktool-{repo.owner}"
    env = with_settings(clone.runner.env, {f"remote.{name}.url": url})
    runner = Runner(clone.runner.directory, env)
    return replace(clone, runner=runner), Remote(name, url, repo)
