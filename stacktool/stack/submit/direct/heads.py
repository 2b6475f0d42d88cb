"""The commits of a direct stack: each head merges the one below, and only moves forward.

So after a reorder a head contains the heads that used to be below it, and GitHub takes a PR
whose base contains its head for merged. Such a PR first gets a spacer: an empty commit that no
other branch has. A PR that moves down would show the changes that it used to stand on, so it is
parked on a `base` branch of its own while its head moves.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.model.commit import Ancestry, Commit
from stacktool.model.layout import Layout, Slot
from stacktool.repo.change import Branches, Change, Landing
from stacktool.stack.submit.commits import (
    Version,
    moved,
    next_stamp,
    next_version,
    poisoned,
)
from stacktool.stack.submit.direct.footing import lower_changes
from stacktool.stack.submit.triage import Triage


class Footing(NamedTuple):
    """The branch that a PR should target, as this submit will leave it."""

    branch: str
    oid: str
    tree: str


class DirectHeads:
    """Takes the changes bottom first."""

    def __init__(
        self, plan: Triage, writer: CommitWriter, planned: Mapping[str, Version] | None = None
    ) -> None:
        """`planned` are versions, by commit, that a dry run takes for pushed."""
        self._plan = plan
        self._writer = writer
        self._lowers = lower_changes(plan.snapshot.changes)
        self._versions = dict(planned or {})
        self._parents = dict(plan.snapshot.ancestry.parents)
        self.ancestry = Ancestry(self._parents)

    def first_version(self, change: Change, branches: Branches) -> Version:
        """For a change without a PR. It opens parked if the head below is out of date."""
        footing = self._footing(change)
        if footing is None or footing.tree != change.parent_tree:
            version = next_version(self._writer, self._plan, change, branches)
        else:
            version = self._unmoved(change, branches, footing.branch)
            version = self._with_head(version, footing.oid)
        return self._finished(version)

    def next_version(self, change: Change, branches: Branches) -> Version:
        pull, head, footing = change.pull, branches.head, self._footing(change)
        assert pull and head
        if footing is None:
            return self._finished(self._unmoved(change, branches, pull.base))
        version = self._unmoved(change, branches, footing.branch)
        below, start = self.ancestry.ancestors(footing.oid), branches.merge_base
        if head.oid in below:
            return self._finished(self._with_head(self._with_spacer(version, head), footing.oid))
        if pull.base == footing.branch or start is None or start.oid in below:
            return self._finished(self._with_head(version, footing.oid))
        parking = self._parking(version, start, footing)
        version = replace(version, base=moved(branches.slot.base, branches.base, parking))
        return self._finished(replace(self._with_head(version, parking.oid), parks=True))

    def _footing(self, change: Change) -> Footing | None:
        """None above a change that has landed."""
        stack, lower = self._plan.snapshot.stack, self._lowers[change.commit.oid]
        slot: Slot | None = None
        if lower is None:
            oid, tree = stack.commits[0].parents[0], change.parent_tree
        elif lower.landing is Landing.LANDED:
            return None
        elif version := self._versions.get(lower.commit.oid):
            slot, oid, tree = version.slot, version.head_oid, lower.commit.tree
        else:
            assert lower.branches and lower.branches.head
            slot, oid, tree = lower.slot, lower.branches.head.oid, lower.branches.head.tree
        return Footing(Layout.DIRECT.base_of(None, slot, stack.trunk.name), oid, tree)

    def _unmoved(self, change: Change, branches: Branches, target: str) -> Version:
        stamp = next_stamp(self._plan, change, branches)
        return Version(change, branches, stamp, None, None, target)

    def _with_spacer(self, version: Version, head: Commit) -> Version:
        words = "Make room for a reorder"
        # Marked as ours, it would pass off a colleague's push for a submit.
        message = poisoned(words, version.stamp) if head.message.is_poisoned else f"{words}\n"
        spacer = self._create(head.tree, [head.oid], message)
        return replace(version, early=(RefUpdate(version.slot.head, head.oid, spacer.oid),))

    def _with_head(self, version: Version, base: str) -> Version:
        change, head = version.change, version.branches.head
        tip = version.head_oid if head else None
        lacks_base = tip is None or base not in self.ancestry.ancestors(tip)
        is_current = head and head.tree == change.commit.tree
        if head and is_current and not lacks_base and head.oid not in self._plan.forced_heads:
            return version
        parents = [*filter(None, [tip]), *([base] if lacks_base else [])]
        message = poisoned(self._plan.note_for(change, version.branches), version.stamp)
        new = self._create(change.commit.tree, parents, message)
        return replace(version, head=RefUpdate(version.slot.head, tip, new.oid))

    def _parking(self, version: Version, start: Commit, footing: Footing) -> Commit:
        """A base that leads from where the PR's diff starts now to where it will."""
        base, tree = version.branches.base, version.change.parent_tree
        contained = self.ancestry.ancestors(base.oid) if base else set()
        lacking = [oid for oid in (start.oid, footing.oid) if oid not in contained]
        if base and base.tree == tree and not lacking:
            return base
        parents = [*([base.oid] if base else []), *lacking]
        return self._create(tree, parents, poisoned("Reorder (base update)", version.stamp))

    def _finished(self, version: Version) -> Version:
        """`next` follows the head, as ghstack requires. It is also what tells the layout."""
        branches, early = version.branches, version.early
        following = branches.next.oid if branches.next else None
        if version.change.pull and branches.head and (early or following is None):
            tip = early[0].new if early else branches.head.oid
            early, following = (*early, RefUpdate(version.slot.next, following, tip)), tip
        update = RefUpdate(version.slot.next, following, version.head_oid)
        version = replace(version, early=early, next=None if update.old == update.new else update)
        self._versions[version.change.commit.oid] = version
        return version

    def _create(self, tree: str, parents: list[str], message: str) -> Commit:
        commit = self._writer.create(tree, tuple(parents), message)
        self._parents[commit.oid] = commit.parents
        return commit
