"""From a pull request to its history on the trunk, whether or not a commit there names it."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from stacktool.changes.history.ledger import Ledger
from stacktool.changes.land_state import LandState
from stacktool.changes.landed import land_states_of_pulls
from stacktool.changes.load import load_remote_changes
from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.github.reads import PullLoader
from stacktool.model.reverts.history import ChangeState, Revert, Timeline, TimelineEvent


class LandedPull(NamedTuple):
    """A PR's `LandState`, and what the ledger knows of the commit that it names."""

    state: LandState
    timeline: Timeline


def landed_pulls(
    context: Context, loader: PullLoader, ledger: Ledger, trunk: Trunk, numbers: Collection[int]
) -> dict[int, LandedPull]:
    """Those of these PRs that have landed. Their commits are fetched if need be."""
    remote_changes = load_remote_changes(context, loader, trunk, numbers) if numbers else {}
    found = {}
    for number, state in land_states_of_pulls(context, loader, remote_changes).items():
        if number in numbers and (timeline := _timeline(ledger, state)):
            title = remote_changes[number].pull.title if state.is_squashed else timeline.title
            found[number] = LandedPull(state, replace(timeline, pr=number, title=title))
    return found


def _timeline(ledger: Ledger, state: LandState) -> Timeline | None:
    """The ledger goes by messages, so it misses a revert or a reland that says nothing."""
    if (timeline := ledger.of_commit(state.first_commit or state.commit.oid)) is None:
        return None
    if state.reverts and timeline.state is not ChangeState.REVERTED:
        kind, oid, now = "reverted", state.reverts[-1], ChangeState.REVERTED
        timeline = replace(timeline, reverts=(*timeline.reverts, Revert(oid, None, False)))
    elif state.first_commit and not state.reverts and state.commit.oid not in timeline.landings:
        kind, oid, now = "relanded", state.commit.oid, ChangeState.RELANDED
        timeline = replace(timeline, landings=(oid,), in_force=())
    else:
        return timeline
    if (later := ledger.of_commit(oid)) is None:
        return timeline
    time, words = later.events[0].time, f"by {oid[:10]}: {later.title}"
    event = TimelineEvent(time, kind, words, oid, evidence=("its diff shows that",))
    return replace(timeline, state=now, time=time, events=(*timeline.events, event))
