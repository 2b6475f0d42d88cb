"""`revisions`: every change and its state."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice, takewhile

from stacktool.changes.history.ledger import Ledger, consult
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.model.reverts.history import ChangeState, Timeline
from stacktool.model.words import listed
from stacktool.query import pull_timeline
from stacktool.query.sources import Sources

# A busy repository has far too many closed PRs to read them all unasked.
_RECENTLY_CLOSED = 40
_AGO = re.compile(r"([0-9]{1,5})[ .]?(hour|day|week|month|year)s?(?:[ .]ago)?")
_HOURS = {"hour": 1, "day": 24, "week": 24 * 7, "month": 24 * 30, "year": 24 * 365}


@dataclass(frozen=True)
class Filter:
    """Which changes to list."""

    states: frozenset[ChangeState]
    author: str | None
    since: float | None

    def admits(self, timeline: Timeline) -> bool:
        return (
            (not self.states or timeline.state in self.states)
            and (self.since is None or timeline.time >= self.since)
            and (self.author is None or self.author.lower() in (timeline.author or "").lower())
        )


@dataclass(frozen=True)
class Listing:
    """The changes of one trunk."""

    timelines: list[Timeline]  # oldest first, and what has not landed last
    trunk: str
    notes: tuple[str, ...]


def parse_since(words: str, now: float) -> float:
    if ago := _AGO.fullmatch(words.strip().lower()):
        return now - int(ago[1]) * _HOURS[ago[2]] * 3600
    try:
        return datetime.fromisoformat(words.strip()).timestamp()
    except (ValueError, OverflowError, OSError):
        raise UsageError(
            f"{words!r} is not a date.", "Write it like 2026-03-09, or like '2 weeks ago'."
        ) from None


def list_revisions(context: Context, wanted: Filter, base: str | None, *, local: bool) -> Listing:
    sources = Sources(context, base, local=local)

    def gather(ledger: Ledger) -> list[Timeline]:
        needs_trunk = not wanted.states or wanted.states - {
            ChangeState.IN_REVIEW,
            ChangeState.ABANDONED,
        }
        of_pulls = sources.from_github(lambda: list(_from_pulls(sources, ledger, wanted))) or []
        by_commit = defaultdict(list)  # A squash holds several PRs.
        for timeline in sorted(of_pulls, key=lambda timeline: timeline.pr or 0):
            by_commit[timeline.commit].append(timeline)
        unlanded, known = by_commit.pop(None, []), {timeline.pr for timeline in of_pulls}
        landed: list[Timeline] = []
        for timeline in ledger.timelines() if needs_trunk else ():
            if timeline.commit in by_commit:
                landed += by_commit.pop(timeline.commit)
            elif timeline.pr not in known:
                landed.append(timeline)
            elif timeline.revisions:  # It names a PR that it is not.
                landed.append(replace(timeline, pr=None))
        unnamed = [timeline for own in by_commit.values() for timeline in own if needs_trunk]
        for timeline in unnamed:
            landed.insert(sum(each.time <= timeline.time for each in landed), timeline)
        return [*sources.with_unmarked_reverts(ledger, landed), *unlanded]

    timelines = list(filter(wanted.admits, consult(context, sources.trunk, gather)))
    if sources.config.numbers_revisions:
        timelines = [
            replace(s, revisions=(f"D{s.pr}",)) if s.pr and not s.revisions else s
            for s in timelines
        ]
    if doubled := [
        " and ".join(timeline.revisions) for timeline in timelines if len(timeline.revisions) > 1
    ]:
        sources.notes.append(
            f"One change has two revisions, which is a mistake: {listed(doubled)}."
        )
    return Listing(timelines, sources.trunk.name, tuple(sources.notes))


def _from_pulls(sources: Sources, ledger: Ledger, wanted: Filter) -> Iterator[Timeline]:
    assert sources.repository is not None
    github, repo = sources.context.github, sources.repository.id
    pulls = list(github.list_pulls(repo, open_ones=True))
    closed = takewhile(
        lambda pull: pull.updated.timestamp() >= (wanted.since or 0),
        github.list_pulls(repo, open_ones=False),
    )
    if ChangeState.ABANDONED in wanted.states:
        pulls += closed
    elif not wanted.states:
        pulls += (recent := list(islice(closed, _RECENTLY_CLOSED)))
        if len(recent) == _RECENTLY_CLOSED:
            sources.notes.append(
                "Only recently abandoned PRs are listed; --state abandoned reads all."
            )
    pulls = [pull for pull in pulls if pull_timeline.is_for_trunk(sources, pull)]
    landed = pull_timeline.landings_of(sources, ledger, pulls, is_listing=True)
    for pull in pulls:
        yield pull_timeline.joined(sources, landed.get(pull.number), pull)
