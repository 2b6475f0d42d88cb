"""GitHub shows a PR as merged once its base contains its head, so `land` moves the base there."""

from dataclasses import replace

from stacktool.gate.verdict import PullVerdict
from stacktool.git.transport import RefUpdate


def can_show_merged(verdict: PullVerdict) -> bool:
    branches = verdict.remote_change.branches
    return verdict.pull.is_stacked and branches is not None and branches.base == branches.merge_base


def mark_merged(verdict: PullVerdict) -> tuple[RefUpdate, ...]:
    """Never to be pushed before the change is on the trunk."""
    branches, head = verdict.remote_change.branches, verdict.remote_change.head.oid
    is_due = verdict.pull.is_open and can_show_merged(verdict)
    if not (is_due and branches and branches.base and branches.base.oid != head):
        return ()
    # The second changes nothing, but fails the push if the head is no longer the one that lands.
    slot = branches.slot
    return RefUpdate(slot.base, branches.base.oid, head), RefUpdate(slot.head, head, head)


def as_marked_merged(verdict: PullVerdict) -> PullVerdict:
    """The verdict with the branches that a new read would find after that push."""
    change = verdict.remote_change
    if not (change.branches and mark_merged(verdict)):
        return verdict
    branches = replace(change.branches, base=change.head, merge_base=change.head)
    return replace(
        verdict, remote_change=replace(change, branches=branches, base_tip=change.head.oid)
    )
