"""Pull requests and branches whose commits are no longer in the stack."""

from collections.abc import Iterator
from dataclasses import dataclass

from stacktool.changes.identity import is_held_by, pull_opened_from
from stacktool.changes.stack import Stack
from stacktool.git.transport import RefUpdate
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest


@dataclass(frozen=True)
class DroppedPulls:
    """The open PRs and the branches that no commit of the stack stands for."""

    # Dropped or squashed away.
    dropped: tuple[PullRequest, ...]
    # Listed above HEAD, which may just be checked out in the middle of the stack.
    above: tuple[PullRequest, ...]
    # Slots of an interrupted submit that no commit wants any more, and how to empty them.
    abandoned: frozenset[Slot]
    deletions: tuple[RefUpdate, ...]


def find_dropped_pulls(stack: Stack) -> DroppedPulls:
    pulls = [change.pull for change in stack.changes if change.pull]
    present = {pull.number for pull in pulls}
    gone = [*stack.recorded, *(n for change in stack.changes for n in change.squashed)]
    abandoned, deletions = set(), list[RefUpdate]()
    for slot, change_id in _abandoned_attempts(stack):
        abandoned.add(slot)
        branches = stack.evidence.branches.get(slot)
        if branches is None or not is_held_by(branches, change_id):
            continue
        if pull := pull_opened_from(branches, stack.evidence):
            gone.append(pull.number)
        elif branches.head is None or branches.head.message.is_poisoned:
            deletions += [RefUpdate(name, tip.oid, None) for name, tip in branches.tips.items()]

    above: list[int] = []
    on_sibling = stack.elsewhere - set(gone)
    for pull in reversed(pulls):
        listed = pull.stack if pull.is_open else ()
        top = max((index for index, number in enumerate(listed) if number in present), default=-1)
        for index, number in enumerate(listed):
            neighbour = stack.evidence.pulls.get(number)
            # A PR whose own list names none of this stack has moved to another stack.
            if number not in above and neighbour and present & set(neighbour.stack):
                (above if index > top else gone).append(number)

    def still_open(numbers: list[int]) -> tuple[PullRequest, ...]:
        found = (stack.evidence.pulls.get(n) for n in dict.fromkeys(numbers) if n not in present)
        return tuple(pull for pull in found if pull and pull.is_open)

    return DroppedPulls(
        still_open([number for number in gone if number not in on_sibling]),
        still_open([number for number in above if number not in gone]),
        frozenset(abandoned),
        tuple(dict.fromkeys(deletions)),
    )


def _abandoned_attempts(stack: Stack) -> Iterator[tuple[Slot, str]]:
    wanted = {
        change.slot
        for change in stack.changes
        if change.pull or not (change.is_empty or change.is_landed)
    }
    for attempt in stack.interrupted:
        if attempt.place and attempt.place not in wanted:
            yield attempt.place, attempt.change_id
