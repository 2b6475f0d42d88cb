"""What all of the reviewer's commands need at hand: a PR, its versions and interdiffs."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from stacktool.changes.pull_of_commit import is_ours_online, pull_of_commit
from stacktool.changes.pull_of_target import find_pull
from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.targets import parse_target
from stacktool.changes.versions import HeadHistory, Version, Versions, read_versions
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.git import objects
from stacktool.git.diffs import TreePair, same_diff
from stacktool.git.interdiffs import Interdiff, interdiff
from stacktool.git.merging import Merger
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.pulls.timeline import is_same_user
from stacktool.review.load import load_with_history
from stacktool.state.seen import SeenVersion, SeenVersions


class PullReader:
    """Finds and loads PRs for the reviewer's commands, and compares their versions."""

    def __init__(self, context: Context, *, fetch: bool = True) -> None:
        self.context = context
        self.loader = context.github.loader(context.remote.repo)
        self.seen = SeenVersions(context)
        self.histories: dict[int, HeadHistory] = {}
        self._fetch = fetch
        self._cleanup = ExitStack()
        self._mergers: dict[str, Merger] = {}
        self._versions: dict[int, Versions] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    @property
    def repository(self) -> Repository:
        return self.loader.repository

    def load(self, pulls: Sequence[PullRequest]) -> list[RemoteChange]:
        loaded = load_with_history(self.context, self.loader, pulls, fetch=self._fetch)
        self.histories |= {past.number: past for _, past in loaded}
        return [remote for remote, _ in loaded]

    def numbered(self, numbers: Sequence[int]) -> list[RemoteChange]:
        return self.load(self.context.github.reviewing.pulls(self.repository.id, numbers))

    def number_of(self, commit: Commit) -> int | None:
        return pull_of_commit(commit, is_ours_online(self.loader, [commit]))

    def open(self, words: str | None) -> RemoteChange:
        """The PR that a target names, or else HEAD's."""
        self.context.progress.working("Reading the pull request")
        target = parse_target(self.context, "HEAD" if words is None else words)
        if target.commit is None:
            return self.numbered([find_pull(self.context, target, self.loader)[1].number])[0]
        if remote := self.of_commit(target.commit, target.words):
            return remote
        raise UsageError(
            f"{target.words} has no pull request.",
            "Name a PR by its number. `stacktool diff --local` shows what is not submitted.",
        )

    def of_commit(self, oid: str, words: str) -> RemoteChange | None:
        """By its trailers, by the branch that the words name, or by having shown it before."""
        clone = self.context.clone
        commit = objects.read_commit(clone, oid)
        if number := self.number_of(commit):
            return next(iter(self.numbered([number])), None)
        branch = clone.head().branch if words == "HEAD" else words
        if branch and (pull := self._open_from(branch, self.repository.viewer)):
            return self.load([pull])[0]
        number = self.seen.number_at(oid)
        return next(iter(self.numbered([number])), None) if number else None

    def beneath(self, remote: RemoteChange) -> list[RemoteChange]:
        """Bottom first. Ordinary PRs form a stack where one author bases each on the one before."""
        if remote.layers:
            return self.numbered(
                [n for n in dict.fromkeys(remote.lower_numbers) if n != remote.number]
            )
        pull, chain = remote.pull, dict[int, PullRequest]()
        while (lower := self._open_from(pull.base, None)) and lower.author == pull.author:
            if (pull := lower).number in (remote.number, *chain):
                break
            chain[pull.number] = lower
        return self.load(list(chain.values())[::-1])

    def versions(self, remote: RemoteChange) -> Versions:
        if remote.number not in self._versions:
            self._versions[remote.number] = read_versions(
                self.context.clone, self.histories[remote.number]
            )
        return self._versions[remote.number]

    def version_like(self, remote: RemoteChange, trees: TreePair) -> Version | None:
        """The newest version that makes this change, on this start if any does."""
        newest_first = self.versions(remote).all[::-1]
        exact = next((each for each in newest_first if each.trees == trees), None)
        return exact or next(
            (v for v in newest_first if self.is_same(remote, v.trees, trees)), None
        )

    def mark_seen(
        self, remote: RemoteChange, version: Version, *, is_assumed: bool = False
    ) -> None:
        self.seen.record(remote.pull, SeenVersion(version.head.oid, version.trees[0], is_assumed))

    def has_changed_since(self, remote: RemoteChange, head: str | None) -> bool:
        """Whether its diff has changed since that head. A mere rebase is no change."""
        if head == remote.head.oid:
            return False
        versions = self.versions(remote)
        then = versions.at(head)
        return then is None or not self.is_same(remote, then.trees, versions.current.trees)

    def is_same(self, remote: RemoteChange, old: TreePair, new: TreePair) -> bool:
        return same_diff(self.context.clone, remote.trunk.tip, old, new)

    def interdiff(self, remote: RemoteChange, old: TreePair, new: TreePair) -> Interdiff:
        return interdiff(self.context.clone, self.merger(remote), old, new)

    def merger(self, remote: RemoteChange) -> Merger:
        if (tip := remote.trunk.tip) not in self._mergers:
            self._mergers[tip] = self._cleanup.enter_context(Merger(self.context.clone, tip))
        return self._mergers[tip]

    def _open_from(self, branch: str, fork_owner: str | None) -> PullRequest | None:
        """A PR out of the default branch is about a release, not about anyone's work on it."""
        is_default = branch == self.repository.default_branch
        for pull in self.context.github.reviewing.open_from(self.repository.id, branch):
            is_owners = fork_owner is not None and is_same_user(pull.author, fork_owner)
            if is_owners if pull.from_fork else not is_default:
                return pull
        return None
