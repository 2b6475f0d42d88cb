"""What moving a ref does to pull requests. GitHub works through a push one ref at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stacktool.sandbox.forge import timeline
from stacktool.sandbox.forge.history import CommitGraph
from stacktool.sandbox.forge.records.pulls import Comparison, PullRecord, PullState
from stacktool.sandbox.forge.ref_names import BRANCH_PREFIX, TAG_PREFIX, branch_of
from stacktool.sandbox.forge.state import State

_MAX_TAGS_WITH_EVENTS = 3


@dataclass(frozen=True)
class RefChange:
    """One ref that a push created, moved or deleted."""

    ref: str
    old: str | None
    new: str | None

    @property
    def branch(self) -> str | None:
        return branch_of(self.ref)


def updates_between(old: Mapping[str, str], new: Mapping[str, str]) -> list[RefChange]:
    moved = {ref for ref, _ in old.items() ^ new.items()}
    return [RefChange(ref, old.get(ref), new.get(ref)) for ref in sorted(moved)]


def with_events(updates: Sequence[RefChange]) -> list[RefChange]:
    """Those that raise a `push` event: branches, and tags unless there are too many."""
    tags = [update for update in updates if update.ref.startswith(TAG_PREFIX)]
    branches = [update for update in updates if update.ref.startswith(BRANCH_PREFIX)]
    return branches + tags if len(tags) <= _MAX_TAGS_WITH_EVENTS else branches


def in_worst_order(updates: list[RefChange], pulls: list[PullRecord]) -> list[RefChange]:
    """GitHub promises no order, so take the worst: deletions, heads, then bases."""
    heads = {pull.head for pull in pulls}
    return sorted(updates, key=lambda update: (update.new is not None, update.branch not in heads))


def apply_update(
    state: State, history: CommitGraph, pull: PullRecord, update: RefChange, pusher: str | None
) -> None:
    if pull.state != "OPEN" or update.branch not in (pull.head, pull.base):
        return
    if update.new is None:
        if update.branch == pull.base:
            timeline.record(state, pull, "BaseRefDeletedEvent", pusher, pull.base)
        end_pull(state, pull, "CLOSED", pusher)
    elif update.branch == pull.head:
        move_head(state, history, pull, update.new, pusher)
    else:
        if update.old and not history.contains(update.new, update.old):
            timeline.record(state, pull, "BaseRefForcePushedEvent", pusher, update.old, update.new)
        if history.contains(update.new, pull.head_oid):
            end_pull(state, pull, "MERGED", pusher)
        else:
            timeline.show(state, history, pull, Comparison(update.new, pull.head_oid), pusher)


def end_pull(state: State, pull: PullRecord, end: PullState, actor: str | None = None) -> None:
    pull.state = end
    pull.merged_by = actor if end == "MERGED" else None
    pull.closed_at = pull.updated_at = state.now()
    if end == "CLOSED":
        pull.auto_merge = None
    state.announce("pull_request", "closed", actor, pull=pull)


def move_head(
    state: State, history: CommitGraph, pull: PullRecord, head: str, pusher: str | None
) -> None:
    base = pull.comparison.base
    state.announce(
        "pull_request", "synchronize", pusher, pull=pull, before=pull.head_oid, after=head
    )
    if pusher and not state.can_push(pusher):
        pull.auto_merge = None
    if not history.contains(head, pull.head_oid):
        timeline.record(state, pull, "HeadRefForcePushedEvent", pusher, pull.head_oid, head)
    timeline.show(state, history, pull, Comparison(base, head), pusher)
    pull.recorded_base_oid, pull.last_pusher = base, pusher
    pull.updated_at = state.now()
    if head == base:
        end_pull(state, pull, "CLOSED", pusher)
    elif history.contains(base, head):
        end_pull(state, pull, "MERGED", pusher)
