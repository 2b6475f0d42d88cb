"""The commits of a direct stack: each head merges the one below, and only moves forward.

So after a reorder a head contains the heads that used to be below it, and GitHub takes a PR
whose base contains its head for merged. Such a PR first gets a spacer: an empty commit that no
other branch has. A PR whose diff would start in the wrong place for a while, as when it moves
down, instead targets a temporary `base` branch of its own until its head has moved.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from stacktool.changes.change import Change
from stacktool.changes.remote_change import Branches
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.commits.message import Message
from stacktool.model.commits.tracking import ChangeTrailer
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.submit.direct.base_checks import lower_changes
from stacktool.submit.new_version import (
    NewVersion,
    head_message,
    lacks_start_record,
    lacks_trunk_record,
    moved,
    next_change_trailer,
    next_version,
    synthetic_message,
)
from stacktool.submit.selection import Selection


class DirectBase(NamedTuple):
    """The branch that a PR should target, as this submit will leave it."""

    branch: str
    oid: str
    tree: str


class DirectHeads:
    """Makes the next version of each PR of a direct stack. Give it the changes bottom first."""

    def __init__(
        self,
        selection: Selection,
        writer: CommitWriter,
        planned: Mapping[str, NewVersion] | None = None,
    ) -> None:
        """`planned` are versions, by commit, that a dry run takes for pushed."""
        self._selection = selection
        self._writer = writer
        self._lowers = lower_changes(selection.stack.changes)
        self._versions = dict(planned or {})
        self._parents = dict(selection.stack.ancestry.parents)
        self.ancestry = Ancestry(self._parents)

    def first_version(self, change: Change, branches: Branches) -> NewVersion:
        """For a change without a PR. It gets a temporary base if the head below is stale."""
        direct_base = self._direct_base(change)
        if direct_base is None or direct_base.tree != change.parent_tree:
            version = next_version(self._writer, self._selection, change, branches)
        else:
            version = self._unmoved(change, branches, direct_base.branch)
            version = self._with_head(version, direct_base.oid)
        return self._finished(version)

    def next_version(self, change: Change, branches: Branches) -> NewVersion:
        pull, head, direct_base = change.pull, branches.head, self._direct_base(change)
        assert pull and head
        if direct_base is None:
            return self._finished(self._unmoved(change, branches, pull.base))
        version = self._unmoved(change, branches, direct_base.branch)
        if (start := branches.merge_base) and self._would_mislead(pull, head, start, direct_base):
            version, temp_base = self._with_temp_base(version, pull, start)
            return self._finished(self._with_head(version, temp_base, direct_base.oid))
        if head.oid in self.ancestry.ancestors(direct_base.oid):
            version = self._with_spacer(version, head)
        return self._finished(self._with_head(version, direct_base.oid))

    def _would_mislead(
        self, pull: PullRequest, head: Commit, start: Commit, direct_base: DirectBase
    ) -> bool:
        """Whether the PR would show others' files between its base's move and its head's."""
        ancestors = self.ancestry.ancestors
        shown = (ancestors(head.oid) - ancestors(start.oid)) & self._parents.keys()
        moved_first = [v.head_oid for v in self._versions.values() if v.slot.head == pull.base]
        for base in map(ancestors, [*moved_first, direct_base.oid]):
            # A base that has the head itself makes the diff empty, which misleads nobody.
            if head.oid not in base and shown & base:
                return True
        return pull.base != direct_base.branch and start.oid not in ancestors(direct_base.oid)

    def _direct_base(self, change: Change) -> DirectBase | None:
        """The branch that the PR should target. None above a change that has landed."""
        stack, lower = self._selection.stack.local, self._lowers[change.commit.oid]
        slot: Slot | None = None
        if lower is None:
            oid, tree = stack.commits[0].parents[0], change.parent_tree
        elif lower.is_landed:
            return None
        elif version := self._versions.get(lower.commit.oid):
            slot, oid, tree = version.slot, version.head_oid, lower.commit.tree
        else:
            assert lower.branches and lower.branches.head
            slot, oid, tree = lower.slot, lower.branches.head.oid, lower.branches.head.tree
        return DirectBase(Layout.DIRECT.base_of(None, slot, stack.trunk.name), oid, tree)

    def _unmoved(self, change: Change, branches: Branches, target: str) -> NewVersion:
        change_trailer = next_change_trailer(self._selection, change, branches)
        return NewVersion(change, branches, change_trailer, None, None, target)

    def _with_spacer(self, version: NewVersion, head: Commit) -> NewVersion:
        note = "Make room for a reorder"
        # Marked as ours, it would pass off a colleague's push for a submit.
        message = (
            synthetic_message(note, version.change, ChangeTrailer(version.change_trailer.id))
            if head.message.is_poisoned
            else Message(f"{note}\n").with_trailers(version.change.message.sign_offs).text
        )
        spacer = self._create(head.tree, [head.oid], message)
        return replace(version, early=(RefUpdate(version.slot.head, head.oid, spacer.oid),))

    def _with_head(self, version: NewVersion, *bases: str) -> NewVersion:
        change, head = version.change, version.branches.head
        tips = [version.head_oid] if head else []
        contained = {oid for tip in tips for oid in self.ancestry.ancestors(tip)}
        lacking = [base for base in bases if base not in contained]
        if not lacking and lacks_start_record(change, bases[-1]):
            lacking = [bases[-1]]
        is_moved = lacks_trunk_record(self._selection, change)
        is_current = head and head.tree == change.commit.tree and not is_moved
        if head and is_current and not lacking and head.oid not in self._selection.forced_heads:
            return version
        message = head_message(self._selection, change, version.branches, version.change_trailer)
        new = self._create(change.commit.tree, tips + lacking, message)
        return replace(version, head=RefUpdate(version.slot.head, next(iter(tips), None), new.oid))

    def _with_temp_base(
        self, version: NewVersion, pull: PullRequest, start: Commit
    ) -> tuple[NewVersion, str]:
        """Also returns the tip of that base, which suits both the present head and the next."""
        base, branch, tree = version.branches.base, version.slot.base, version.change.parent_tree
        version = replace(version, uses_temp_base=True)
        if base and not pull.is_stacked:  # An interrupted submit left it behind.
            version, base = replace(version, early=(RefUpdate(branch, base.oid, None),)), None
        if base and base.tree == tree:
            return version, base.oid
        trailer = ChangeTrailer(version.change_trailer.id)
        message = synthetic_message("Reorder (base update)", version.change, trailer)
        temp_base = self._create(tree, [(base or start).oid], message)
        return replace(version, base=moved(branch, base, temp_base)), temp_base.oid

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
