"""What all of the reviewer's commands need at hand: a PR's dossier, versions and interdiffs."""

from collections.abc import Sequence
from contextlib import ExitStack
from typing import Self

from stacktool.changes.dossiers import Dossier, claimed_number, read_dossiers
from stacktool.changes.find_pull import find_pull
from stacktool.changes.targets import parse_target
from stacktool.changes.versions import Version, Versions, read_versions
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.git import objects
from stacktool.git.diffs import TreePair, same_diff
from stacktool.git.interdiffs import Interdiff, interdiff
from stacktool.git.merging import Merger
from stacktool.model.pulls.pull import Repository
from stacktool.model.pulls.timeline import Activity, is_same_user
from stacktool.state.seen import SeenVersion, SeenVersions


class PullReader:
    def __init__(self, context: Context, *, fetch: bool = True) -> None:
        self.context = context
        self.loader = context.github.loader(context.remote.repo)
        self.seen = SeenVersions(context)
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

    def dossiers(self, activities: Sequence[Activity]) -> list[Dossier]:
        return read_dossiers(self.context, self.loader, activities, fetch=self._fetch)

    def numbered(self, numbers: Sequence[int]) -> list[Dossier]:
        return self.dossiers(self.context.github.reviewing.activities(self.repository.id, numbers))

    def open(self, words: str | None) -> Dossier:
        """The PR that a target names, or else HEAD's."""
        self.context.progress.working("Reading the pull request")
        target = parse_target(self.context, "HEAD" if words is None else words)
        if target.commit is None:
            return self.numbered([find_pull(self.context, target, self.loader)[1].number])[0]
        if dossier := self.of_commit(target.commit, target.words):
            return dossier
        raise UsageError(
            f"{target.words} has no pull request.",
            "Name a PR by its number. `stacktool diff --local` shows what is not submitted.",
        )

    def of_commit(self, oid: str, words: str) -> Dossier | None:
        """By its trailers, by the branch that the words name, or by having shown it before."""
        clone = self.context.clone
        commit = objects.read_commit(clone, oid)
        if number := claimed_number(self.context, self.loader, commit):
            return next(iter(self.numbered([number])), None)
        branch = clone.head().branch if words == "HEAD" else words
        if branch and (activity := self._open_from(branch, self.repository.viewer)):
            return self.dossiers([activity])[0]
        number = self.seen.number_at(oid)
        return next(iter(self.numbered([number])), None) if number else None

    def beneath(self, dossier: Dossier) -> list[Dossier]:
        """Bottom first. Ordinary PRs form a stack where one author bases each on the one before."""
        if dossier.layers:
            return self.numbered(dossier.lower_numbers)
        pull, chain = dossier.pull, dict[int, Activity]()
        while (lower := self._open_from(pull.base, None)) and lower.pull.author == pull.author:
            if (pull := lower.pull).number in (dossier.number, *chain):
                break
            chain[pull.number] = lower
        return self.dossiers(list(chain.values())[::-1])

    def versions(self, dossier: Dossier) -> Versions:
        if dossier.number not in self._versions:
            self._versions[dossier.number] = read_versions(self.context.clone, dossier.past)
        return self._versions[dossier.number]

    def version_like(self, dossier: Dossier, trees: TreePair) -> Version | None:
        """The newest version that makes this change, on this start if any does."""
        newest_first = self.versions(dossier).all[::-1]
        exact = next((each for each in newest_first if each.trees == trees), None)
        return exact or next(
            (v for v in newest_first if self.is_same(dossier, v.trees, trees)), None
        )

    def mark_seen(self, dossier: Dossier, version: Version, *, is_assumed: bool = False) -> None:
        self.seen.record(dossier.pull, SeenVersion(version.head.oid, version.trees[0], is_assumed))

    def has_changed_since(self, dossier: Dossier, head: str | None) -> bool:
        """In content. A mere rebase is no change."""
        if head == dossier.head:
            return False
        versions = self.versions(dossier)
        then = versions.at(head)
        return then is None or not self.is_same(dossier, then.trees, versions.current.trees)

    def is_same(self, dossier: Dossier, old: TreePair, new: TreePair) -> bool:
        return same_diff(self.context.clone, dossier.trunk.tip, old, new)

    def interdiff(self, dossier: Dossier, old: TreePair, new: TreePair) -> Interdiff:
        return interdiff(self.context.clone, self.merger(dossier), old, new)

    def merger(self, dossier: Dossier) -> Merger:
        if (tip := dossier.trunk.tip) not in self._mergers:
            self._mergers[tip] = self._cleanup.enter_context(Merger(self.context.clone, tip))
        return self._mergers[tip]

    def _open_from(self, branch: str, fork_owner: str | None) -> Activity | None:
        """A PR out of the default branch is about a release, not about anyone's work on it."""
        is_default = branch == self.repository.default_branch
        for activity in self.context.github.reviewing.open_from(self.repository.id, branch):
            pull = activity.pull
            is_owners = fork_owner is not None and is_same_user(pull.author, fork_owner)
            if is_owners if pull.from_fork else not is_default:
                return activity
        return None
