"""`revisions`: every change and its state."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice, takewhile

from stacktool.errors import UsageError
from stacktool.model.story import State, Story
from stacktool.model.words import listed
from stacktool.repo.context import Context
from stacktool.repo.ledger.ledger import Ledger, consult
from stacktool.stack.revisions import joining
from stacktool.stack.revisions.sources import Sources

# A busy repository has far too many closed PRs to read them all unasked.
_RECENTLY_CLOSED = 40
_AGO = re.compile(r"([0-9]{1,5})[ .]?(hour|day|week|month|year)s?(?:[ .]ago)?")
_HOURS = {"hour": 1, "day": 24, "week": 24 * 7, "month": 24 * 30, "year": 24 * 365}


@dataclass(frozen=True)
class Filter:
    states: frozenset[State]
    author: str | None
    since: float | None

    def admits(self, story: Story) -> bool:
        return (
            (not self.states or story.state in self.states)
            and (self.since is None or story.time >= self.since)
            and (self.author is None or self.author.lower() in (story.author or "").lower())
        )


@dataclass(frozen=True)
class Listing:
    stories: list[Story]  # oldest first, and what has not landed last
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

    def gather(ledger: Ledger) -> list[Story]:
        needs_trunk = not wanted.states or wanted.states - {State.IN_REVIEW, State.ABANDONED}
        stories = {story.commit: story for story in ledger.stories()} if needs_trunk else {}
        unlanded = []
        for story in sources.from_github(lambda: list(_from_pulls(sources, ledger, wanted))) or ():
            if story.commit is None:
                unlanded.append(story)
            elif needs_trunk:
                stories[story.commit] = story
        return [*stories.values(), *sorted(unlanded, key=lambda story: story.pr or 0)]

    stories = list(filter(wanted.admits, consult(context, sources.trunk, gather)))
    if sources.config.numbers_revisions:
        stories = [
            replace(s, revisions=(f"D{s.pr}",)) if s.pr and not s.revisions else s for s in stories
        ]
    if doubled := [" and ".join(story.revisions) for story in stories if len(story.revisions) > 1]:
        sources.notes.append(
            f"One change has two revisions, which is a mistake: {listed(doubled)}."
        )
    return Listing(stories, sources.trunk.name, tuple(sources.notes))


def _from_pulls(sources: Sources, ledger: Ledger, wanted: Filter) -> Iterator[Story]:
    assert sources.repository is not None
    github, repo = sources.context.github, sources.repository.id
    pulls = list(github.list_pulls(repo, open_ones=True))
    closed = takewhile(
        lambda pull: pull.updated.timestamp() >= (wanted.since or 0),
        github.list_pulls(repo, open_ones=False),
    )
    if State.ABANDONED in wanted.states:
        pulls += closed
    elif not wanted.states:
        pulls += (recent := list(islice(closed, _RECENTLY_CLOSED)))
        if len(recent) == _RECENTLY_CLOSED:
            sources.notes.append(
                "Only recently abandoned PRs are listed; --state abandoned reads all."
            )
    for pull in pulls:
        if joining.trunk_of(sources, pull) == sources.trunk.name:
            yield joining.joined(sources, joining.landing_of(sources, ledger, pull), pull)
