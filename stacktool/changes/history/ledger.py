"""The ledger: the history of each change on a trunk, looked up by revision, PR or commit."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from itertools import dropwhile
from typing import TypeVar

from stacktool.changes.history.backports import backports_of
from stacktool.changes.history.index import Index, IndexedCommit
from stacktool.changes.history.links import Links
from stacktool.changes.history.revert_diffs import RevertDiffs
from stacktool.changes.history.timeline import TimelineBuilder
from stacktool.changes.landed.state import Evidence, evidence_in
from stacktool.changes.local_stack import Trunk
from stacktool.changes.pull_of_commit import repo_names
from stacktool.changes.targets import Target
from stacktool.context import Context
from stacktool.git import objects
from stacktool.git.runner import encode
from stacktool.model import limits
from stacktool.model.commits.identifiers import RepoNames, other_pulls
from stacktool.model.reverts.history import Backport, ChangeState, Timeline
from stacktool.model.reverts.relation import Reference, bare_title
from stacktool.model.settings.config import Config

Answer = TypeVar("Answer")


class Ledger:
    """Answers what became of a change, from the index and the diffs."""

    def __init__(self, context: Context, trunk: Trunk, index: Index, home: RepoNames) -> None:
        self._context = context
        self._trunk = trunk
        self._clone = context.clone
        self._home = home
        self._index = index
        self._evidence = RevertDiffs(context.clone, index, trunk.tip)
        self._links = Links(index, self._evidence, home)

    def size(self) -> int:
        return self._index.count()

    def recently_undone(self, timelines: Sequence[Timeline]) -> set[str]:
        """The recent landings among these that stand by messages, but that a diff may undo."""
        landings = {each.last_landing for each in timelines if each.stands}
        recent = reversed(self._index.newest(limits.COMMITS_READ_FOR_REVERTS))
        since = list(dropwhile(lambda oid: oid not in landings, recent))
        undone = self._evidence.undone_among(since) & landings
        return {oid for oid in undone if not self.reverted_by(oid)}  # A reland undoes its revert.

    def of_revision(self, revision: str) -> Timeline | None:
        found = self._index.with_revision(revision)
        return self._first(e for e in found if revision in self._links.own_revisions(e))

    def of_pull(self, number: int) -> Timeline | None:
        """A commit with more than the number in its title comes first."""
        own = [entry for entry in self._index.with_pull(number) if self._links.own_pull(entry)]
        return self._first(iter(sorted(own, key=self._is_only_titled) if own[1:] else own))

    def has_trailer(self, timeline: Timeline) -> bool:
        """Whether more than a title says that this change is its PR."""
        entries = self._index.with_oid(timeline.commit or "")
        entries += [merge for entry in entries for merge in self._index.merge_of(entry)]
        return any(e.pull == timeline.pr and not self._is_only_titled(e) for e in entries)

    def _is_only_titled(self, entry: IndexedCommit) -> bool:
        message = objects.read_commit(self._clone, entry.oid).message
        return not evidence_in(message, entry.pull, (), self._home) & Evidence.PROOF

    def _is_same_pull(self, one: IndexedCommit, other: IndexedCommit) -> bool:
        """For two commits with one PR's number, which a title may merely mention."""
        return (
            bare_title(one.title) == bare_title(other.title)
            or not (self._is_only_titled(one) or self._is_only_titled(other))
            or self._evidence.repeats(one, other)
        )

    def of_commit(self, oid: str) -> Timeline | None:
        return self._first(iter(self._index.with_oid(oid)))

    def of_target(self, target: Target, config: Config) -> Timeline | None:
        if target.commit:
            return self.of_commit(target.commit)
        if target.revision and (timeline := self.of_revision(target.revision)):
            return timeline
        if target.number:
            return self.of_pull(target.number)
        if target.revision and config.numbers_revisions:
            timeline = self.of_pull(int(target.revision[1:]))
            return timeline if timeline and not timeline.revisions else None
        return None

    def named_by(self, reference: Reference) -> list[str]:
        """The commits that a new commit's reference could mean, oldest first."""
        return [entry.oid for entry in self._links.candidates(reference)]

    def reverted_by(self, oid: str) -> list[str]:
        """The commits that this one reverts."""
        links = (link for entry in self._index.with_oid(oid) for link in self._links.of(entry))
        return [link.target.oid for link in links if link.undoes]

    def backports(self, timeline: Timeline) -> list[Backport]:
        return backports_of(self._context, self._trunk, self._index, self._home, timeline)

    def linked_pulls(self, timeline: Timeline) -> list[str]:
        """Its PRs in other repositories."""
        commits = objects.read_commits(self._clone, [timeline.commit] if timeline.commit else [])
        return [url for each in commits.values() for url in other_pulls(each.message, self._home)]

    def timelines(self) -> Iterator[Timeline]:
        """Oldest first: each change that has an id or a PR, or was ever reverted."""
        sources = self._index.with_relations()
        links = [link for source in sources for link in self._links.of(source)]
        self._evidence.prepare([(link.target, link.source) for link in links if link.undoes])
        eventful = {e.place for e in (*sources, *self._index.sharing_an_id())}
        eventful |= {link.target.place for link in links} | self._index.merged_places()
        for entry in self._index.all():
            if entry.place in eventful:
                landings = self._landings(entry)
                timeline = self._timeline(landings) if landings[0] == entry else None
                if timeline and self._is_listed(entry, timeline):
                    yield timeline
            elif entry.revision or entry.pull:
                ids = tuple(entry.revisions)
                yield Timeline(
                    ids,
                    entry.pull or None,
                    entry.title,
                    entry.oid,
                    ChangeState.LANDED,
                    entry.author,
                    entry.time,
                )

    def _first(self, entries: Iterator[IndexedCommit]) -> Timeline | None:
        entry = next(entries, None)
        return self._timeline(self._landings(entry)) if entry else None

    def _is_listed(self, entry: IndexedCommit, timeline: Timeline) -> bool:
        """The nameless commits of a merged PR are listed as that PR."""
        merges = [merge for merge in self._index.merge_of(entry) if merge.pull]
        if merges and not timeline.revisions and not entry.pull:
            return self._landings(merges[0]) == [entry]
        return bool(timeline.revisions or timeline.pr or timeline.reverts)

    def _landings(self, entry: IndexedCommit) -> list[IndexedCommit]:
        """A reland may reuse the revision or the PR, even if it has a revision of its own."""
        if len(side := self._index.merged_by(entry)) == 1 and not entry.revision:
            entry = side[0]
        own, pull = self._links.own_revisions, self._links.own_pull(entry)
        ids = own(entry)[:1]
        same = {
            e for revision in ids for e in self._index.with_revision(revision) if own(e)[:1] == ids
        }
        for other in self._index.with_pull(pull) if pull else ():
            is_same = other.place > entry.place or not (ids and own(other))
            if is_same and self._links.own_pull(other) and other not in self._index.merge_of(entry):
                same |= {other} if other == entry or self._is_same_pull(entry, other) else set()
        return sorted(same | {entry})

    def _timeline(self, landings: list[IndexedCommit]) -> Timeline:
        return TimelineBuilder(self._index, self._links, self._evidence, landings).timeline()


def consult(context: Context, trunk: Trunk, question: Callable[[Ledger], Answer]) -> Answer:
    """Bring the index up to date and ask. If it turns out to be damaged, rebuild and ask again."""
    path, home = (
        context.state_dir / f"ledger-{zlib.crc32(encode(trunk.name)):08x}.sqlite3",
        repo_names(context),
    )

    def ask() -> Answer:
        context.progress.working(f"Reading the history of {trunk.name}")
        with closing(Index(context.clone, path, trunk.tip, home)) as index:
            return question(Ledger(context, trunk, index, home))

    try:
        return ask()
    except sqlite3.Error:
        Index.discard(path)
        return ask()
