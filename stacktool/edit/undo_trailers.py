"""Bringing earlier commits back with the trailers that later submits gave their successors.

With its old trailers a commit would look stale, or new, and the next submit would refuse it or
open a second PR.
"""

from collections.abc import Callable, Hashable, Sequence

from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import LocalStack
from stacktool.context import Context
from stacktool.edit.stacks import tracking_lines
from stacktool.git import objects
from stacktool.model.commits.commit import Commit
from stacktool.rewrite.engine import Rebuilder

_MATCH_KEYS: list[Callable[[Change, int], Hashable]] = [
    lambda change, _: _identity(change),
    lambda change, _: (change.commit.author, change.commit.digest),
    lambda change, depth: (change.commit.author, depth),
]


def relinked(
    context: Context, before: LocalStack, after: LocalStack, now: LocalStack
) -> tuple[Commit, dict[str, str]]:
    """Rebuild `before`. A command made `after` of it, and submits made `now` of that.

    Returns its top, and for each commit of `now` the one that takes its place.
    """
    if before.fork_point is None:
        return objects.read_commit(context.clone, before.head.oid), {}
    old, made, current = (identify_offline(context, stack) for stack in (before, after, now))
    successors = _successors(old, made)
    # Submits add no commit and drop none, though the trunk may have taken the lowest.
    latest = {m.commit.oid: c for m, c in zip(reversed(made), reversed(current), strict=False)}
    built = Rebuilder(context.clone, before.fork_point, dry_run=context.dry_run)
    predecessors = {}
    for change in old:
        draft, successor = None, successors.get(change.commit.oid)
        last = latest.get(successor.commit.oid) if successor else None
        if successor and last:
            is_submitted_since = tracking_lines(last) != tracking_lines(successor)
            # Taking back an unlink returns the commit to its first PR.
            is_same_pull = not change.number or change.number == last.number
            if is_submitted_since and is_same_pull:
                message = change.message.with_trailers(tracking_lines(last))
                draft = change.commit.with_message(message)
        built.add(change.commit, change.commit.tree, draft)
        if last:
            predecessors[last.commit.oid] = built.top.oid
    return built.finish(), predecessors


def _successors(old: Sequence[Change], made: Sequence[Change]) -> dict[str, Change]:
    found: dict[str, Change] = {}
    free = dict(enumerate(reversed(made)))
    for key_of in _MATCH_KEYS:
        for depth, change in enumerate(reversed(old)):
            if change.commit.oid not in found and (key := key_of(change, depth)):
                alike = (place for place, other in free.items() if key_of(other, place) == key)
                if (place := next(alike, None)) is not None:
                    found[change.commit.oid] = free.pop(place)
    return found


def _identity(change: Change) -> int | str:
    return change.number or change.tracking.recorded.id
