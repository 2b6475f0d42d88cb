"""The changes to be tested: pull requests, local commits, or a tree that is about to land."""

from dataclasses import dataclass
from typing import NamedTuple

from stacktool.changes.remote_change import RemoteChange
from stacktool.git import objects
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.model import limits
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest


class TestedVersion(NamedTuple):
    commit: str
    tree: str


@dataclass(frozen=True)
class TestedTree:
    commit: str  # as its author knows it
    title: str
    tree: str
    parent_tree: str | None  # None: there is no diff, and every lane applies
    base: TestedVersion | None = None  # the trunk commit that its stack stands on
    pull: PullRequest | None = None
    head: str | None = None  # the commit on GitHub that has this tree, and takes the statuses
    is_top: bool = True

    @property
    def version(self) -> TestedVersion:
        return TestedVersion(self.head or self.commit, self.tree)

    @property
    def trees(self) -> TreePair | None:
        return (self.parent_tree, self.tree) if self.parent_tree else None

    @property
    def number(self) -> int | None:
        return self.pull.number if self.pull else None

    @property
    def name(self) -> str:
        return f"#{self.number}" if self.pull else self.commit[:10]


def of_remote_change(remote_change: RemoteChange, *, is_top: bool) -> TestedTree:
    head, orig, trees = remote_change.head, remote_change.orig, remote_change.trees
    return TestedTree(
        commit=orig.oid if orig and orig.tree == head.tree else head.oid,
        title=remote_change.pull.title,
        tree=head.tree,
        parent_tree=trees[0] if trees else None,
        base=_stack_base(remote_change),
        pull=remote_change.pull,
        head=head.oid,
        is_top=is_top,
    )


def of_commit(commit: Commit, parent_tree: str | None, base: Commit | None = None) -> TestedTree:
    on = TestedVersion(base.oid, base.tree) if base else None
    return TestedTree(commit.oid, commit.message.title, commit.tree, parent_tree, on)


def of_head(clone: Clone) -> TestedTree:
    oid = clone.head().oid
    return of_commit(objects.read_commit(clone, oid), None)


def _stack_base(remote_change: RemoteChange) -> TestedVersion | None:
    layers, fork = remote_change.layers, remote_change.fork
    if 0 < len(layers) <= limits.STACK_COMMITS and layers[0].commit.parents:
        return TestedVersion(layers[0].commit.parents[0], layers[0].trees[0])
    return TestedVersion(fork.oid, fork.tree) if fork else None
