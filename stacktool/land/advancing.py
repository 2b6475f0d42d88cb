"""GitHub shows a PR as merged once its base contains its head, so `land` moves the base there."""

from dataclasses import replace

from stacktool.gate.inspection import Case
from stacktool.git.transport import RefUpdate


def can_show_merged(case: Case) -> bool:
    branches = case.proposal.branches
    return case.pull.is_stacked and branches is not None and branches.base == branches.merge_base


def advance(case: Case) -> tuple[RefUpdate, ...]:
    """Never to be pushed before the change is on the trunk."""
    branches, head = case.proposal.branches, case.proposal.head.oid
    is_due = case.pull.is_open and can_show_merged(case)
    if not (is_due and branches and branches.base and branches.base.oid != head):
        return ()
    # The second changes nothing, but fails the push if the head is no longer the one that lands.
    slot = branches.slot
    return RefUpdate(slot.base, branches.base.oid, head), RefUpdate(slot.head, head, head)


def as_advanced(case: Case) -> Case:
    """What another look would find of its branches."""
    proposal = case.proposal
    if not (proposal.branches and advance(case)):
        return case
    branches = replace(proposal.branches, base=proposal.head, merge_base=proposal.head)
    return replace(case, proposal=replace(proposal, branches=branches, base_tip=proposal.head.oid))
