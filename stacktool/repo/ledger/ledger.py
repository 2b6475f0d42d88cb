"""The front door to the ledger."""

import sqlite3
import zlib
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import TypeVar

from stacktool.errors import ConfigError
from stacktool.git import objects
from stacktool.git.runner import encode
from stacktool.model.config import Config
from stacktool.model.identifiers import Home, other_pulls
from stacktool.model.relation import Reference
from stacktool.model.story import Backport, State, Story
from stacktool.repo.cache import known_names
from stacktool.repo.context import Context
from stacktool.repo.ledger.backports import backports_of
from stacktool.repo.ledger.evidence import Evidence
from stacktool.repo.ledger.index import Entry, Index
from stacktool.repo.ledger.links import Links
from stacktool.repo.ledger.telling import Telling
from stacktool.repo.local_stack import Trunk
from stacktool.repo.targets import Target

Answer = TypeVar("Answer")


class Ledger:
    def __init__(self, context: Context, trunk: Trunk, index: Index, home: Home) -> None:
        self._context = context
        self._trunk = trunk
        self._clone = context.clone
        self._home = home
        self._index = index
        self._evidence = Evidence(context.clone, index, trunk.tip)
        self._links = Links(index, self._evidence, home)

    def size(self) -> int:
        return self._index.count()

    def of_revision(self, revision: str) -> Story | None:
        found = self._index.with_revision(revision)
        return self._first(e for e in found if revision in self._links.own_revisions(e))

    def of_pull(self, number: int) -> Story | None:
        return self._first(e for e in self._index.with_pull(number) if self._links.own_pull(e))

    def of_commit(self, oid: str) -> Story | None:
        return self._first(iter(self._index.with_oid(oid)))

    def of_target(self, target: Target, config: Config) -> Story | None:
        if target.commit:
            return self.of_commit(target.commit)
        if target.revision and (story := self.of_revision(target.revision)):
            return story
        if target.number:
            return self.of_pull(target.number)
        if target.revision and config.numbers_revisions:
            story = self.of_pull(int(target.revision[1:]))
            return story if story and not story.revisions else None
        return None

    def named_by(self, reference: Reference) -> list[str]:
        """The commits that a new commit's reference could mean, oldest first."""
        return [entry.oid for entry in self._links.candidates(reference)]

    def reverted_by(self, oid: str) -> list[str]:
        """The commits that this one reverts."""
        links = (link for entry in self._index.with_oid(oid) for link in self._links.of(entry))
        return [link.target.oid for link in links if link.undoes]

    def backports(self, story: Story) -> list[Backport]:
        return backports_of(self._context, self._trunk, self._index, self._home, story)

    def linked_pulls(self, story: Story) -> list[str]:
        """Its PRs in other repositories."""
        commits = objects.read_commits(self._clone, [story.commit] if story.commit else [])
        return [url for each in commits.values() for url in other_pulls(each.message, self._home)]

    def stories(self) -> Iterator[Story]:
        """Oldest first: each change that has an id or a PR, or was ever reverted."""
        sources = self._index.with_relations()
        links = [link for source in sources for link in self._links.of(source)]
        self._evidence.prepare([(link.target, link.source) for link in links if link.undoes])
        eventful = {e.place for e in (*sources, *self._index.sharing_an_id())}
        eventful |= {link.target.place for link in links} | self._index.merged_places()
        for entry in self._index.all():
            if entry.place in eventful:
                landings = self._landings(entry)
                story = self._tell(landings) if landings[0] == entry else None
                if story and self._is_listed(entry, story):
                    yield story
            elif entry.revision or entry.pull:
                ids = tuple(entry.revisions)
                yield Story(
                    ids,
                    entry.pull or None,
                    entry.title,
                    entry.oid,
                    State.LANDED,
                    entry.author,
                    entry.time,
                )

    def _first(self, entries: Iterator[Entry]) -> Story | None:
        entry = next(entries, None)
        return self._tell(self._landings(entry)) if entry else None

    def _is_listed(self, entry: Entry, story: Story) -> bool:
        """The nameless commits of a merged PR are listed as that PR."""
        merges = [merge for merge in self._index.merge_of(entry) if merge.pull]
        if merges and not story.revisions and not entry.pull:
            return self._landings(merges[0]) == [entry]
        return bool(story.revisions or story.pr or story.reverts)

    def _landings(self, entry: Entry) -> list[Entry]:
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
                same.add(other)
        return sorted(same | {entry})

    def _tell(self, landings: list[Entry]) -> Story:
        return Telling(self._index, self._links, self._evidence, landings).story()


def consult(context: Context, trunk: Trunk, question: Callable[[Ledger], Answer]) -> Answer:
    """Bring the index up to date and ask. If it turns out to be damaged, rebuild and ask again."""
    path, home = (
        context.state_dir / f"ledger-{zlib.crc32(encode(trunk.name)):08x}.sqlite3",
        _home(context),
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


def _home(context: Context) -> Home:
    try:
        keys = known_names(context)
        return Home(frozenset(key.partition("/")[2] for key in keys), "")
    except ConfigError:
        clone = context.clone
        place = clone.settings.get("remote.origin.url") or str(clone.worktree or clone.git_dir)
        return Home(frozenset(), place.rstrip("/").removesuffix(".git").rpartition("/")[2].lower())
