"""Joining what the trunk says about a change with what its pull request says."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from stacktool.changes.access import is_from_insider
from stacktool.changes.history.ledger import Ledger
from stacktool.changes.revisions import ids_of
from stacktool.model.pulls.pull import PastReview, PullRequest, PullState
from stacktool.model.reverts.history import ChangeState, Timeline, TimelineEvent
from stacktool.query.sources import Sources

_MERGED_IN = re.compile(r"\bmerged (?:this pull request )?in (?:\S{1,200}[@/])?([0-9a-f]{7,64})\b")
_VERDICTS = {
    "APPROVED": "approved",
    "CHANGES_REQUESTED": "requested changes",
    "COMMENTED": "commented",
    "DISMISSED": "gave a review that was dismissed",
}


def trunk_of(sources: Sources, pull: PullRequest) -> str | None:
    """The branch that the PR is meant for. A stacked PR's own base does not tell."""
    if not pull.base.startswith("gh/"):
        return pull.base
    remembered = pull.body.marker.base if pull.body.marker else None
    return remembered or (sources.repository.default_branch if sources.repository else None)


def landing_of(sources: Sources, ledger: Ledger, pull: PullRequest) -> Timeline | None:
    """The trunk decides: exported and bot-landed PRs show as closed though they landed."""
    ids = ids_of(sources.context, pull, sources.config)
    timelines = filter(None, map(ledger.of_revision, ids))
    # An open PR that repeats an older change's id is its reland or its revert, not that change.
    by_id = (
        timeline
        for timeline in timelines
        if not pull.is_open
        or (timeline.pr is None and timeline.events[0].time >= int(pull.created.timestamp()))
    )
    by_commit = (ledger.of_commit(oid) for oid in _commits_named(sources, pull))
    return (
        ledger.of_pull(pull.number)
        or next(filter(None, by_id), None)
        or next(filter(None, by_commit), None)
    )


def _commits_named(sources: Sources, pull: PullRequest) -> Iterator[str]:
    if pull.state is PullState.MERGED:
        yield from filter(None, [pull.merge_commit, pull.head_oid])
    for comment in () if pull.is_open else pull.comments:
        if (said := _MERGED_IN.search(comment.body)) and is_from_insider(sources.context, comment):
            yield said[1]


def joined(
    sources: Sources, landed: Timeline | None, pull: PullRequest, reviews: Iterable[PastReview] = ()
) -> Timeline:
    opened = int(pull.created.timestamp())
    events = [
        TimelineEvent(
            opened, "submitted", f"as #{pull.number} by {pull.author or 'a deleted user'}"
        )
    ]
    for review in reviews:
        words = f"{review.author or 'a deleted user'} {_VERDICTS.get(review.state, 'reviewed')}"
        events.append(TimelineEvent(int(review.time.timestamp()), "reviewed", words))
    ids = tuple(ids_of(sources.context, pull, sources.config))
    if landed:
        # The trunk's own order is certain, whereas its dates are only what committers claimed.
        before = [
            event for event in events if event.time <= landed.events[0].time or event is events[0]
        ]
        timeline = list(landed.events)
        for event in (event for event in events if event not in before):
            timeline.insert(max(sum(e.time <= event.time for e in timeline), 1), event)
        return replace(
            landed,
            revisions=landed.revisions or ids,
            pr=landed.pr or pull.number,
            events=(*before, *timeline),
        )
    state: ChangeState | None = ChangeState.IN_REVIEW
    if not pull.is_open:
        how = f"merged into {pull.base}" if pull.state is PullState.MERGED else "closed"
        time = int((pull.closed or pull.created).timestamp())
        events.append(TimelineEvent(time, "closed", f"{how}; not found on {sources.trunk.name}"))
        # It may have landed in the part of the history that a shallow clone lacks.
        state = None if sources.context.clone.is_shallow else ChangeState.ABANDONED
    latest = max(event.time for event in events)
    return Timeline(
        ids, pull.number, pull.title, None, state, pull.author, latest, events=tuple(events)
    )
