"""The commits of a submit: a stamped `orig`, and `base` and `head` that only move forward."""

from dataclasses import dataclass, replace

from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.model.commit import Commit
from stacktool.model.layout import POISON, Layout, Slot
from stacktool.model.message import Message
from stacktool.model.pull_text import is_unused_sync
from stacktool.model.tracking import Claim, Stamp, tree_mark
from stacktool.repo.change import Branches, Change
from stacktool.repo.journal import Attempt
from stacktool.stack.submit.triage import Triage


@dataclass(frozen=True)
class Version:
    """A change as this submit will leave it."""

    change: Change
    branches: Branches
    stamp: Stamp
    base: RefUpdate | None
    head: RefUpdate | None
    target: str  # the branch that its PR is for
    # The rest is for the direct layout.
    next: RefUpdate | None = None
    early: tuple[RefUpdate, ...] = ()  # to be pushed before any other head
    parks: bool = False  # the PR targets its own base while its head moves
    comment_id: str | None = None

    @property
    def head_oid(self) -> str:
        updates = (self.head, *self.early)
        new = (update.new for update in updates if update and update.branch == self.slot.head)
        oid = next(new, self.branches.head.oid if self.branches.head else None)
        assert oid
        return oid

    @property
    def slot(self) -> Slot:
        return self.branches.slot

    @property
    def claim(self) -> Claim:
        return replace(
            self.change.claim,
            source_id=self.change.commit.tree,
            comment_id=self.comment_id,
            stamp=self.stamp,
        )

    def message(self, claim: Claim) -> Message | None:
        """The commit's message with these trailers, or None if it has them already."""
        old = self.change.claim
        is_tidy = old.line_numbers and self.change.spent_claims == (old,)
        if is_tidy and not self.change.reworded and claim.trailers() == old.trailers():
            return None
        return self.change.message.with_trailers(claim.trailers())

    def head_and_orig(self, orig: Commit) -> tuple[RefUpdate, ...]:
        old = self.branches.orig.oid if self.branches.orig else None
        update = RefUpdate(self.slot.orig, old, orig.oid) if old != orig.oid else None
        return tuple(filter(None, (self.head, self.next, update)))

    def attempt(self, branch: str, *, opens: bool) -> Attempt:
        change = self.change
        return Attempt(
            change_id=self.stamp.id,
            slot=str(self.slot),
            tree=change.commit.tree,
            text=change.digest,
            from_tree=change.claim.source_id,
            from_text=change.claim.recorded.text,
            opens=opens,
            branch=branch,
            title=change.commit.message.title,
            author=change.commit.authorship,
        )


def next_stamp(plan: Triage, change: Change, branches: Branches) -> Stamp:
    return Stamp(
        id=change.claim.recorded.id or Stamp.new_id(),
        slot=branches.slot,
        text=change.digest,
        on=tree_mark(change.parent_tree),
        base=plan.remembered_base,
        synced=_still_synced(change),
    )


def poisoned(note: str, stamp: Stamp) -> str:
    return f"{note}\n\n{POISON}\n\n{Stamp(stamp.id)}\n"


def next_version(writer: CommitWriter, plan: Triage, change: Change, branches: Branches) -> Version:
    """In the classic layout."""
    stamp = next_stamp(plan, change, branches)
    slot, base, head = branches.slot, branches.base, branches.head

    if base is None or base.tree != change.parent_tree:
        fork_point = plan.snapshot.stack.commits[0].parents[0]
        parents = [base.oid] if base else []
        if base is None or fork_point not in plan.snapshot.ancestry.ancestors(base.oid):
            parents.append(fork_point)
        message = poisoned(f"{plan.note_for(change, branches)} (base update)", stamp)
        base = writer.create(change.parent_tree, tuple(parents), message)

    lacks_base = base != branches.merge_base
    is_forced = head is not None and head.oid in plan.forced_heads
    if head is None or head.tree != change.commit.tree or lacks_base or is_forced:
        parents = [*([head.oid] if head else []), *([base.oid] if lacks_base else [])]
        message = poisoned(plan.note_for(change, branches), stamp)
        head = writer.create(change.commit.tree, tuple(parents), message)

    return Version(
        change,
        branches,
        stamp,
        moved(slot.base, branches.base, base),
        moved(slot.head, branches.head, head),
        Layout.CLASSIC.base_of(slot, None, plan.snapshot.stack.trunk.name),
    )


def moved(branch: str, old: Commit | None, new: Commit) -> RefUpdate | None:
    return None if old == new else RefUpdate(branch, old.oid if old else None, new.oid)


def _still_synced(change: Change) -> str | None:
    """What `sync` noted is needed until the PR's marker has caught up with the commit."""
    token, marker = change.claim.recorded.synced, change.pull.body.marker if change.pull else None
    return token if is_unused_sync(token, marker) else None
