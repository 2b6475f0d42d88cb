"""Which pull request a commit's trailers say that it is."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from stacktool.context import Context
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.identifiers import RepoNames
from stacktool.model.commits.tracking import TrackingTrailers
from stacktool.model.remote import RepoId
from stacktool.state.cache import known_names

if TYPE_CHECKING:
    from stacktool.github.pull_loader import PullLoader

IsOurs = Callable[[RepoId], bool]


def pull_of_commit(commit: Commit, is_ours: IsOurs) -> int | None:
    links = (tracking.link for tracking in own_tracking(commit, is_ours))
    return next((link.number for link in links if link), None)


def own_tracking(commit: Commit, is_ours: IsOurs) -> list[TrackingTrailers]:
    """The trailers that a stacking tool wrote for this repository, and that are not a quotation."""

    def is_own(tracking: TrackingTrailers) -> bool:
        link = tracking.link
        # The oldest spelling names no host, and came without a source id.
        is_by_tool = tracking.is_full or (link is not None and not link.repo.host)
        is_quoted = commit.message.quotes(tracking) and tracking.source_id != commit.tree
        return is_by_tool and not is_quoted and (not link or is_ours(link.repo))

    return list(filter(is_own, commit.message.tracking_groups))


def is_ours_online(loader: "PullLoader", commits: Iterable[Commit]) -> IsOurs:
    """Asks GitHub about the repositories that these commits name, as ours may have been renamed."""
    host = loader.repository.id.host
    named = (linked_repo(each, host) for c in commits for each in c.message.tracking_groups)
    loader.ask(names=[repo for repo in named if repo and repo.host == host])
    return lambda repo: loader.is_this_repository(replace(repo, host=repo.host or host))


def is_ours_offline(context: Context) -> IsOurs:
    """Where the remote is not GitHub, any link is taken to be ours."""
    if context.github_repo is None:
        return lambda _: True
    host, names = context.github_repo.host, known_names(context)
    return lambda repo: replace(repo, host=repo.host or host).key in names


def linked_repo(tracking: TrackingTrailers, host: str) -> RepoId | None:
    link = tracking.link
    return replace(link.repo, host=link.repo.host or host) if link else None


def repo_names(context: Context) -> RepoNames:
    """How a commit message may name this repository, also where its remote is not GitHub."""
    if context.github_repo:
        return RepoNames(frozenset(key.partition("/")[2] for key in known_names(context)), "")
    clone = context.clone
    place = clone.settings.get("remote.origin.url") or str(clone.worktree or clone.git_dir)
    return RepoNames(frozenset(), place.rstrip("/").removesuffix(".git").rpartition("/")[2].lower())
