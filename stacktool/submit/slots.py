"""Choosing the branches of new changes. A create-only push settles any race for them."""

from stacktool.context import Context
from stacktool.git import branches
from stacktool.model.pulls import layout
from stacktool.model.pulls.layout import Slot
from stacktool.model.remote import RepoId
from stacktool.submit.triage import Triage

_BRANCHES_PER_SLOT = 3
_STRIDE_GROWTH = 4


def assign_slots(context: Context, plan: Triage) -> dict[str, Slot]:
    """By commit."""
    # Two commits that never got as far as a push may both have been stamped with one free slot.
    holders = {c.branches.slot: c.commit.oid for c in reversed(plan.to_open) if c.branches}
    slots = {oid: slot for slot, oid in holders.items()}
    if homeless := [c.commit.oid for c in plan.to_open if c.commit.oid not in slots]:
        repository = plan.snapshot.repository
        user = layout.branch_user(repository.viewer)
        known = [str(slot) for slot in plan.snapshot.evidence.branches]
        free = _free_slots(context, repository.id, user, known, len(homeless))
        slots |= zip(homeless, free, strict=True)
    return slots


def _free_slots(
    context: Context, repo: RepoId, user: str, known: list[str], count: int
) -> list[Slot]:
    """Above all of the user's branches, or at least free if those are too many to list."""

    def starting_at(first: int) -> list[Slot]:
        return [Slot(user, number) for number in range(first, first + count)]

    listed, total = context.github.some_branches_under(repo, layout.user_prefix(user))
    if len(listed) >= total:
        return starting_at(layout.next_slot(user, [*listed, *known]).number)
    above_known = layout.next_slot(user, [*listed, *known, *_highest_tracked(context, user)])
    slots, stride = starting_at(max(above_known.number, total // _BRANCHES_PER_SLOT + 1)), 0
    while used := context.github.names_in_use(repo, list(map(str, slots))):
        stride = stride * _STRIDE_GROWTH or 16
        slots = starting_at(layout.next_slot(user, used).number + stride)
    return slots


def _highest_tracked(context: Context, user: str) -> list[str]:
    pattern = context.tracking_ref(f"{layout.user_prefix(user)}[1-9]*/*")
    ref = branches.last_by_number(context.clone, pattern)
    return [ref.removeprefix(context.tracking_ref(""))] if ref else []
