"""The other versions that a change has had, of which any may be the one that landed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from stacktool.changes.change import Change
from stacktool.changes.local_stack import Trunk
from stacktool.changes.pull_of_commit import repo_names
from stacktool.changes.versions import HeadHistory, Version, Versions, read_versions
from stacktool.context import Context
from stacktool.git import diffs, history, objects, reflogs
from stacktool.git.clone import Head
from stacktool.git.diffs import TreePair
from stacktool.git.trees import find_tree, paths_between
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.identifiers import read_identifiers
from stacktool.model.commits.tracking import tree_mark


class OtherVersion(NamedTuple):
    """A version of a change, and how it relates to the one in hand."""

    trees: TreePair
    head: str | None = None  # if it was submitted
    # Where it is newer than the version in hand: the last version that both come from.
    common: TreePair | None = None


class OtherVersions:
    """Reads them for one stack. `branch` is where its commits are, if they are local."""

    def __init__(
        self, context: Context, trunk: Trunk, changes: Sequence[Change], branch: Head | None
    ) -> None:
        self._context = context
        self._clone = context.clone
        self._trunk = trunk
        self._changes = changes
        self._branch = branch
        self._heads: dict[int, str | None] = {}
        self._known: dict[str, list[OtherVersion]] = {}

    def last_submitted(self, change: Change) -> OtherVersion | None:
        """For a commit that has been rewritten since: what its trailers record."""
        tracking, clone = change.tracking, self._clone
        if tracking.source_id in (None, change.commit.tree):
            return None
        is_in_place = tracking.recorded.on in (None, tree_mark(change.parent_tree))
        before = change.parent_tree if is_in_place else find_tree(clone, tracking.recorded.on)
        if not before or not (after := find_tree(clone, tracking.source_id)):
            return None
        # Without a record of its parent, the difference may as well come from a rebase.
        is_sure = tracking.recorded.on or (
            paths_between(clone, before, after) <= paths_between(clone, *change.trees)
        )
        return OtherVersion((before, after)) if is_sure else None

    def all(self, change: Change) -> list[OtherVersion]:
        """Its PR's, oldest first, and then those that only this clone has seen."""
        if change.commit.oid not in self._known:
            versions = []
            if head := self._head_of(change):
                is_stacked = change.pull is None or change.pull.slot is not None
                submitted = self._submitted(head, is_stacked)
                versions = _relative_to(submitted.source_of(change.commit), submitted)
            versions += filter(None, [self.last_submitted(change)])
            versions += (OtherVersion(trees) for trees in self._earlier(change).values())
            self._known[change.commit.oid] = [v for v in versions if v.trees[0] != v.trees[1]]
        return list(self._known[change.commit.oid])

    def of_pull_named_by(self, landing: Commit, change: Change) -> list[OtherVersion]:
        """For a commit without trailers: the versions of the PR that landed, if it was in that PR.

        An ordinary PR's commits never have trailers, and `unlink` removes them.
        """
        clone, text = self._clone, landing.message.text
        number = read_identifiers(text, text.lower(), repo_names(self._context))[2]
        if not (number and (head := self._fetch([number]).get(number))):
            return []
        if objects.read_commit(clone, head).message.is_poisoned:
            submitted = self._submitted(head, is_stacked=True)
            pairs = {each.number: (each.trees, change.trees) for each in submitted.all}
            own = max(diffs.same_diffs(clone, self._trunk.tip, pairs), default=None)
            return _relative_to(submitted.all[own - 1], submitted) if own else []
        commits = history.walk(clone, [head], [landing.parents[0]]).parents
        held = {change.commit.oid: change.trees} | self._earlier(change)
        common = next((trees for oid, trees in held.items() if oid in commits), None)
        if not (common and (start := history.any_merge_base(clone, head, landing.parents[0]))):
            return []
        ends = objects.read_commits(clone, [start, head])
        return [OtherVersion((ends[start].tree, ends[head].tree), head, common)]

    def _submitted(self, head: str, is_stacked: bool) -> Versions:
        trunk = self._trunk.tip
        return read_versions(self._clone, HeadHistory(0, head, trunk, trunk, is_stacked))

    def _head_of(self, change: Change) -> str | None:
        if change.remote or change.number is None:
            return change.remote.head.oid if change.remote else None
        return self._fetch([c.number for c in self._changes if c.number]).get(change.number)

    def _fetch(self, numbers: Sequence[int]) -> dict[int, str | None]:
        """GitHub keeps a PR's head after its branches are gone, and serves it without the API."""
        refs = {f"refs/pull/{n}/head": n for n in numbers if n not in self._heads}
        if refs and self._branch and self._context.github_repo:
            self._context.progress.working("Fetching the versions of the pull requests")
            tips = self._context.transport.fetch_refs(list(refs))
            self._heads |= {number: tips.get(ref) for ref, number in refs.items()}
        return self._heads

    def _earlier(self, change: Change) -> dict[str, TreePair]:
        """The commits that it was amended or rebased from, by the branch's reflog."""
        own = change.commit
        earlier = [
            commit
            for commit in self._once_on_branch
            if commit.oid != own.oid
            and (commit.author, commit.message.title) == (own.author, own.message.title)
        ]
        parents = objects.read_commits(self._clone, (commit.parents[0] for commit in earlier))
        return {
            c.oid: (parents[c.parents[0]].tree, c.tree) for c in earlier if c.parents[0] in parents
        }

    @cached_property
    def _once_on_branch(self) -> list[Commit]:
        if self._branch is None:
            return []
        oids = sorted(reflogs.held_beyond(self._clone, self._branch, self._trunk.tip))
        return [c for c in objects.read_commits(self._clone, oids).values() if len(c.parents) == 1]


def _relative_to(own: Version | None, submitted: Versions) -> list[OtherVersion]:
    return [
        OtherVersion(v.trees, v.head.oid, own.trees if own and v.number > own.number else None)
        for v in submitted.all
    ]
