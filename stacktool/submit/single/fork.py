"""The repository that gets the PR, and the one that gets the branch."""

from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

from stacktool.context import Context
from stacktool.errors import ConfigError, RefusedError
from stacktool.git.remotes import Remote, with_remote_for
from stacktool.github import forks
from stacktool.github.pull_loader import PullLoader
from stacktool.model.pulls.layout import branch_user
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.remote import RepoId
from stacktool.plan.apply import Applier, Step


@dataclass(frozen=True)
class RepoAccess:
    """A repository, with the means to read it and to push to it."""

    context: Context  # whose remote is this repository
    loader: PullLoader

    @classmethod
    def of(cls, context: Context, repo: RepoId) -> Self:
        """Through one of the clone's remotes if there is one for it."""
        clone, remote = context.clone, _remote_for(context, repo)
        if remote is None:
            clone, remote = with_remote_for(clone, context.remote, repo)
        there = replace(
            context,
            clone=clone,
            choose_remote=lambda: remote.name,
            locate_remote=lambda _: remote,
            connect=lambda _: context.github,
        )
        return cls(there, context.github.loader(repo))

    @property
    def repo(self) -> RepoId:
        return self.loader.repository.id


@dataclass
class ForkRepository(Step):
    """Fork the repository, or find the user's existing fork of it."""

    created: RepoId | None = None  # set once it is applied

    def apply(self, applier: Applier, repository: Repository) -> None:
        applier.context.progress.working(f"Forking {repository.id.slug}")
        self.created = forks.fork(applier.context.github.rest, repository.id)


def _remote_for(context: Context, repo: RepoId) -> Remote | None:
    for name in context.clone.remotes():
        with suppress(ConfigError):
            if (remote := context.locate_remote(name)).repo.key == repo.key:
                return remote
    return None


def find_upstream(here: RepoAccess) -> RepoAccess:
    """The parent of a fork, unless the user has chosen that remote."""
    context, parent = here.context, here.loader.repository.fork_of
    if parent is None or "stacktool.remote" in context.clone.settings:
        return here
    if "/" not in parent:
        raise RefusedError(
            f"{here.repo.slug} is a fork of a repository that your token cannot see.",
            f"To open the PR in the fork: `git config stacktool.remote {context.remote.name}`",
        )
    return RepoAccess.of(context, RepoId(here.repo.host, *parent.split("/")))


def find_head_repo(
    here: RepoAccess, upstream: RepoAccess, pull: PullRequest | None
) -> RepoAccess | None:
    """Where the branch goes. None if that is a fork which has yet to be made."""
    context, repository = here.context, upstream.loader.repository
    if pull and pull.head_repository is None:
        raise RefusedError(
            f"#{pull.number} comes from a fork that is gone, or that your token cannot see.",
            f"Close it with `stacktool close {pull.number}` to open another.",
        )
    if pull and pull.head_repository:
        known = (
            access for access in (here, upstream) if access.repo.key == pull.head_repository.key
        )
        return next(known, None) or RepoAccess.of(context, pull.head_repository)
    if here.loader.repository.viewer_can_push:
        return here
    if repository.viewer_can_push:
        return upstream
    usual = replace(repository.id, owner=branch_user(repository.viewer))
    loader = context.github.loader(usual)
    with suppress(ConfigError):
        if (loader.repository.fork_of or "").lower() == repository.id.slug.lower():
            return replace(RepoAccess.of(context, loader.repository.id), loader=loader)
    return None
