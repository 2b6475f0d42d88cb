"""The other versions that a change has had, of which any may be the one that landed."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from stacktool.changes.change import Change
from stacktool.changes.local_stack import Trunk
from stacktool.changes.versions import HeadHistory, read_versions
from stacktool.context import Context
from stacktool.git import objects, reflogs
from stacktool.git.clone import Head
from stacktool.git.diffs import TreePair
from stacktool.git.trees import find_tree, paths_between
from stacktool.model.commits.commit import Commit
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
        versions = []
        if head := self._head_of(change):
            is_stacked = change.pull is None or change.pull.slot is not None
            past = HeadHistory(
                change.number or 0, head, self._trunk.tip, self._trunk.tip, is_stacked
            )
            submitted = read_versions(self._clone, past)
            own = submitted.source_of(change.commit)
            for each in submitted.all:
                common = own.trees if own and each.number > own.number else None
                versions.append(OtherVersion(each.trees, each.head.oid, common))
        versions += filter(None, [self.last_submitted(change)])
        versions += (OtherVersion(trees) for trees in self._in_reflog(change))
        return [each for each in versions if each.trees[0] != each.trees[1]]

    def _head_of(self, change: Change) -> str | None:
        if change.remote:
            return change.remote.head.oid
        return self._fetched_heads.get(_pull_ref(change)) if change.number else None

    @cached_property
    def _fetched_heads(self) -> dict[str, str]:
        """GitHub keeps these refs after a PR's branches are gone, and they need no API token."""
        if self._context.github_repo is None or self._branch is None:
            return {}
        self._context.progress.working("Fetching the versions of the pull requests")
        names = [_pull_ref(change) for change in self._changes if change.number]
        return self._context.transport.fetch_refs(names)

    def _in_reflog(self, change: Change) -> list[TreePair]:
        own = change.commit
        earlier = [
            commit
            for commit in self._once_on_branch
            if commit.oid != own.oid
            and (commit.author, commit.message.title) == (own.author, own.message.title)
        ]
        parents = objects.read_commits(self._clone, (commit.parents[0] for commit in earlier))
        return [(parents[c.parents[0]].tree, c.tree) for c in earlier if c.parents[0] in parents]

    @cached_property
    def _once_on_branch(self) -> list[Commit]:
        if self._branch is None:
            return []
        oids = sorted(reflogs.held_beyond(self._clone, self._branch, self._trunk.tip))
        return [c for c in objects.read_commits(self._clone, oids).values() if len(c.parents) == 1]


def _pull_ref(change: Change) -> str:
    return f"refs/pull/{change.number}/head"
