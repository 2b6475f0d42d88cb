"""GitHub's native stacks: chains of pull requests whose members cannot be retargeted."""

from itertools import pairwise

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.accounts import User
from stacktool.sandbox.forge.records.pulls import PullRecord, StackRecord
from stacktool.sandbox.forge.refusals import Invalid, NotFound

_MOST_MEMBERS = 100


def create(hub: Hub, user: User, numbers: list[int]) -> StackRecord:
    _require_writer(hub, user)
    state = hub.state
    if not 2 <= len(numbers) <= _MOST_MEMBERS:
        raise _invalid(f"A stack needs between 2 and {_MOST_MEMBERS} pull requests")
    pulls = [_candidate(hub, number) for number in numbers]
    if any(upper.base != lower.head for lower, upper in pairwise(pulls)):
        raise _invalid("Pull requests must form a stack, each based on the head of the one below")
    stack = StackRecord(
        state.new_id(), len(state.stacks) + 1, pulls[0].base, hub.state.now(), numbers
    )
    state.stacks.append(stack)
    return stack


def unstack(hub: Hub, user: User, stack: StackRecord) -> None:
    """Merged, merging and queued members stay."""
    _require_writer(hub, user)
    locked = [number for number in stack.members if _is_locked(hub, hub.state.pulls[number - 1])]
    if locked == stack.members:
        raise _invalid("None of the pull requests can be removed from the stack")
    stack.members = locked


def _candidate(hub: Hub, number: int) -> PullRecord:
    pull = hub.state.pull(number)
    if pull is None or pull.state != "OPEN" or pull.is_from_fork:
        raise _invalid(f"Pull request #{number} is not an open one from this repository")
    if hub.state.stack_of(pull):
        raise _invalid(f"Pull request #{number} is already part of a stack")
    return pull


def _is_locked(hub: Hub, pull: PullRecord) -> bool:
    requests = hub.state.merge_requests
    is_merging = any((each.number, each.status) == (pull.number, "pending") for each in requests)
    return pull.state == "MERGED" or is_merging or hub.state.queue_entry(pull) is not None


def _require_writer(hub: Hub, user: User) -> None:
    hub.require_unarchived()
    if not user.can_push:
        raise NotFound


def _invalid(message: str) -> Invalid:
    return Invalid(message, "PullRequestStack", "pull_requests")
