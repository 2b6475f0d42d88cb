"""GitHub shows a PR as merged once its base contains its head, so `land` moves the base there."""

from dataclasses import replace

from stacktool.gate.verdict import PullVerdict
from stacktool.git.transport import RefUpdate


def can_show_merged(verdict: PullVerdict) -> bool:
    branches = verdict.remote_change.branches
    return verdict.pull.is_stacked and branches is not None and branches.base == branches.merge_base


def advance(verdict: PullVerdict) -> tuple[RefUpdate, ...]:
    """Never to be pushed before the change is on the trunk."""
    branches, head = verdict.remote_change.branches, verdict.remote_change.head.oid
    is_due = verdict.pull.is_open and can_show_merged(verdict)
    if not (is_due and branches and branches.base and branches.base.oid != head):
        return ()
    # The second changes nothing, but fails the push if the head is no longer the one that lands.
    slot = branches.slot
    return RefUpdate(slot.base, branches.base.oid, head), RefUpdate(slot.head, head, head)


def as_advanced(verdict: PullVerdict) -> PullVerdict:
    """What another look would find of its branches."""
    remote_change = verdict.remote_change
    if not (remote_change.branches and advance(verdict)):
        return verdict
    branches = replace(
        remote_change.branches, base=remote_change.head, merge_base=remote_change.head
    )
    return replace(
        verdict,
        remote_change=replace(remote_change, branches=branches, base_tip=remote_change.head.oid),
    )
