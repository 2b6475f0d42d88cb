"""The steps for commits that have no pull request yet.

Each commit gets a trailer with a random id and a slot before anything is pushed, so a rerun finds
whatever was made. Once the PRs exist, the steps of update_pulls.py link them to their commits.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

from stacktool.changes.change import Change
from stacktool.changes.remote_change import Branches
from stacktool.context import Context
from stacktool.git import branches
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.message import Message
from stacktool.model.pulls import layout
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.pulls.pull import NewPull
from stacktool.model.remote import RepoId
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.rewrite.engine import restack
from stacktool.rewrite.move_branch import MoveHead
from stacktool.submit.direct.heads import DirectHeads
from stacktool.submit.new_version import NewVersion, next_version
from stacktool.submit.pull_text import WantedTexts
from stacktool.submit.selection import Selection

_BRANCHES_PER_SLOT = 3
_STRIDE_GROWTH = 4


@dataclass(frozen=True)
class OpenPlan:
    """The steps that open PRs, and the first version of each."""

    steps: list[Step]
    versions: dict[str, NewVersion]  # by commit


def plan_opens(
    context: Context, selection: Selection, writer: CommitWriter, below: Mapping[str, NewVersion]
) -> OpenPlan:
    """`below` are the new versions, by commit, that a dry run takes for pushed."""
    if not selection.to_open:
        return OpenPlan([], {})
    head = selection.stack.local.head
    slots = _assign_slots(context, selection)
    held = {
        change.branches.slot: change.branches for change in selection.to_open if change.branches
    }

    def branches(slot: Slot) -> Branches:
        return held.get(slot, Branches(slot))

    is_direct = selection.layout is Layout.DIRECT
    first_version = (
        DirectHeads(selection, writer, below).first_version
        if is_direct
        else partial(next_version, writer, selection)
    )
    versions = {
        change.commit.oid: first_version(change, branches(slots[change.commit.oid]))
        for change in selection.to_open
    }

    def with_trailers(change: Change, _is_moved: bool) -> Message | None:
        version = versions.get(change.commit.oid)
        return version.message(version.tracking) if version else None

    commits = restack(writer, selection.stack.changes, with_trailers)
    origs = dict(
        zip((commit.oid for commit in selection.stack.local.commits), commits, strict=True)
    )
    wanted_texts = WantedTexts(context, selection)
    groups, pulls = [], []
    for oid, version in versions.items():
        groups.append((*filter(None, [version.base]), *version.head_and_orig(origs[oid])))
        slot, wanted = version.slot, wanted_texts.of(version.change, origs[oid].oid)
        title, body = wanted.text.title, wanted.first_body(listed=not is_direct)
        pulls.append(NewPull(slot.head, version.target, title, body, selection.options.draft))
    attempts = tuple(version.attempt(head.ref, opens=True) for version in versions.values())
    return OpenPlan(
        [
            steps.BeginAttempts(attempts),
            *([MoveHead(head, commits[-1].oid)] if commits[-1].oid != head.oid else []),
            *([steps.Push(tuple(filter(None, groups)))] if any(groups) else []),
            steps.CreatePulls(tuple(pulls)),
        ],
        versions,
    )


def _assign_slots(context: Context, selection: Selection) -> dict[str, Slot]:
    """By commit. The push only creates these branches, which settles any race for them."""
    # Two commits that never got as far as a push may both name one free slot.
    holders = {c.branches.slot: c.commit.oid for c in reversed(selection.to_open) if c.branches}
    slots = {oid: slot for slot, oid in holders.items()}
    if without_slot := [c.commit.oid for c in selection.to_open if c.commit.oid not in slots]:
        repository = selection.stack.repository
        user = layout.branch_user(repository.viewer)
        known = [str(slot) for slot in selection.stack.evidence.branches]
        free = _free_slots(context, repository.id, user, known, len(without_slot))
        slots |= zip(without_slot, free, strict=True)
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
