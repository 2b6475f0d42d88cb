"""The commits of a direct stack: each head merges the one below, and only moves forward.

So after a reorder a head contains the heads that used to be below it, and GitHub takes a PR
whose base contains its head for merged. Such a PR first gets a spacer: an empty commit that no
other branch has. A PR whose diff would start in the wrong place for a while, as when it moves
down, is instead parked on a `base` branch of its own until its head has moved.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from stacktool.changes.change import Branches, Change, Landing
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.submit.commits import (
    NewVersion,
    moved,
    next_stamp,
    next_version,
    poisoned,
)
from stacktool.submit.direct.base_checks import lower_changes
from stacktool.submit.triage import Triage


class DirectBase(NamedTuple):
    """The branch that a PR should target, as this submit will leave it."""

    branch: str
    oid: str
    tree: str


class DirectHeads:
    """Takes the changes bottom first."""

    def __init__(
        self, plan: Triage, writer: CommitWriter, planned: Mapping[str, NewVersion] | None = None
    ) -> None:
        """`planned` are versions, by commit, that a dry run takes for pushed."""
        self._plan = plan
        self._writer = writer
        self._lowers = lower_changes(plan.snapshot.changes)
        self._versions = dict(planned or {})
        self._parents = dict(plan.snapshot.ancestry.parents)
        self.ancestry = Ancestry(self._parents)

    def first_version(self, change: Change, branches: Branches) -> NewVersion:
        """For a change without a PR. It opens parked if the head below is out of date."""
        footing = self._footing(change)
        if footing is None or footing.tree != change.parent_tree:
            version = next_version(self._writer, self._plan, change, branches)
        else:
            version = self._unmoved(change, branches, footing.branch)
            version = self._with_head(version, footing.oid)
        return self._finished(version)

    def next_version(self, change: Change, branches: Branches) -> NewVersion:
        pull, head, footing = change.pull, branches.head, self._footing(change)
        assert pull and head
        if footing is None:
            return self._finished(self._unmoved(change, branches, pull.base))
        version = self._unmoved(change, branches, footing.branch)
        if (start := branches.merge_base) and self._would_mislead(pull, head, start, footing):
            version, parking = self._parked(version, pull, start)
            return self._finished(self._with_head(version, parking, footing.oid))
        if head.oid in self.ancestry.ancestors(footing.oid):
            version = self._with_spacer(version, head)
        return self._finished(self._with_head(version, footing.oid))

    def _would_mislead(
        self, pull: PullRequest, head: Commit, start: Commit, footing: DirectBase
    ) -> bool:
        """Whether the PR would show others' files between its base's move and its head's."""
        ancestors = self.ancestry.ancestors
        shown = (ancestors(head.oid) - ancestors(start.oid)) & self._parents.keys()
        moved_first = [v.head_oid for v in self._versions.values() if v.slot.head == pull.base]
        for base in map(ancestors, [*moved_first, footing.oid]):
            # A base that has the head itself makes the diff empty, which misleads nobody.
            if head.oid not in base and shown & base:
                return True
        return pull.base != footing.branch and start.oid not in ancestors(footing.oid)

    def _footing(self, change: Change) -> DirectBase | None:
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
        return DirectBase(Layout.DIRECT.base_of(None, slot, stack.trunk.name), oid, tree)

    def _unmoved(self, change: Change, branches: Branches, target: str) -> NewVersion:
        change_trailer = next_stamp(self._plan, change, branches)
        return NewVersion(change, branches, change_trailer, None, None, target)

    def _with_spacer(self, version: NewVersion, head: Commit) -> NewVersion:
        words = "Make room for a reorder"
        # Marked as ours, it would pass off a colleague's push for a submit.
        message = (
            poisoned(words, version.change_trailer) if head.message.is_poisoned else f"{words}\n"
        )
        spacer = self._create(head.tree, [head.oid], message)
        return replace(version, early=(RefUpdate(version.slot.head, head.oid, spacer.oid),))

    def _with_head(self, version: NewVersion, *bases: str) -> NewVersion:
        change, head = version.change, version.branches.head
        tips = [version.head_oid] if head else []
        contained = {oid for tip in tips for oid in self.ancestry.ancestors(tip)}
        lacking = [base for base in bases if base not in contained]
        is_current = head and head.tree == change.commit.tree
        if head and is_current and not lacking and head.oid not in self._plan.forced_heads:
            return version
        message = poisoned(self._plan.note_for(change, version.branches), version.change_trailer)
        new = self._create(change.commit.tree, tips + lacking, message)
        return replace(version, head=RefUpdate(version.slot.head, next(iter(tips), None), new.oid))

    def _parked(
        self, version: NewVersion, pull: PullRequest, start: Commit
    ) -> tuple[NewVersion, str]:
        """With the tip of a base that suits both the present head and the next one."""
        base, branch, tree = version.branches.base, version.slot.base, version.change.parent_tree
        version = replace(version, parks=True)
        if base and not pull.is_stacked:  # An interrupted submit left it behind.
            version, base = replace(version, early=(RefUpdate(branch, base.oid, None),)), None
        if base and base.tree == tree:
            return version, base.oid
        message = poisoned("Reorder (base update)", version.change_trailer)
        parking = self._create(tree, [(base or start).oid], message)
        return replace(version, base=moved(branch, base, parking)), parking.oid

    def _finished(self, version: NewVersion) -> NewVersion:
        """`next` follows the head, as ghstack requires. It is also what tells the layout."""
        branches, early = version.branches, version.early
        following = branches.next.oid if branches.next else None
        tip = version.head.old if version.head else version.head_oid
        has_spacer = branches.head and tip != branches.head.oid
        if version.change.pull and (has_spacer or following is None):
            early, following = (*early, RefUpdate(version.slot.next, following, tip)), tip
        update = RefUpdate(version.slot.next, following, version.head_oid)
        version = replace(version, early=early, next=None if update.old == update.new else update)
        self._versions[version.change.commit.oid] = version
        return version

    def _create(self, tree: str, parents: list[str], message: str) -> Commit:
        commit = self._writer.create(tree, tuple(parents), message)
        self._parents[commit.oid] = commit.parents
        return commit
