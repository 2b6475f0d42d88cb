"""A disposable SQLite cache of what each trunk commit says that it is."""

import json
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from stacktool.changes.history.index_commits import read_commits
from stacktool.git import history
from stacktool.git.clone import Clone
from stacktool.model.commits.identifiers import RepoNames
from stacktool.model.commits.message import Message
from stacktool.model.reverts.relation import (
    Relation,
    lookup_keys,
    read_relation,
    title_key,
)
from stacktool.state.files import draft_of, make_way

# Raise this whenever a message would be read, or a revert's diff judged, differently.
INDEX_VERSION = 2

_ABANDONED_SECONDS = 3600

_TABLES = """
CREATE TABLE commits (age INTEGER PRIMARY KEY, oid, time, author, title, is_merge, revision,
                      more_revisions, pull, shipit_id, message, title_key);
CREATE TABLE mentions (key, age);
CREATE TABLE merged (age INTEGER PRIMARY KEY, merge_age);
CREATE TABLE notes (key PRIMARY KEY, value);
"""
_INDEXES = """
CREATE INDEX by_oid ON commits (substr(oid, 1, 7));
CREATE INDEX by_shipit_id ON commits (substr(shipit_id, 1, 7));
CREATE INDEX by_revision ON commits (revision);
CREATE INDEX unusual ON commits (age) WHERE more_revisions > '';
CREATE INDEX by_pull ON commits (pull);
CREATE INDEX by_title ON commits (title_key);
CREATE INDEX by_merge ON merged (merge_age);
CREATE INDEX by_key ON mentions (key);
"""
_NOTE = "INSERT OR REPLACE INTO notes VALUES (?, ?)"
_ENTRIES = """SELECT -age, oid, time, author, title, is_merge, revision, more_revisions, pull,
                     shipit_id, message, title_key FROM commits"""


class IndexedCommit(NamedTuple):
    """What is absent is 0 or empty, since SQLite is slow to be handed a None."""

    place: int  # rises with time
    oid: str
    time: int
    author: str
    title: str
    is_merge: int
    revision: int
    more_revisions: str
    pull: int
    shipit_id: str
    message: str  # kept only if it may speak of a revert or a reland
    title_key: int

    @property
    def revisions(self) -> list[str]:
        return [f"D{self.revision}", *self.more_revisions.split()] if self.revision else []

    @property
    def relation(self) -> Relation | None:
        return _relation(self.message) if self.message else None


@lru_cache(maxsize=1 << 14)
def _relation(text: str) -> Relation | None:
    return read_relation(Message(text))


class Index:
    """The trunk's commits by id, PR, revision and title, kept up to date in SQLite."""

    def __init__(self, clone: Clone, path: Path, tip: str, home: RepoNames) -> None:
        self._clone = clone
        self._path = path
        self._home = home
        self._is_in_memory = False
        self._new_notes: dict[str, str] = {}
        basis = [INDEX_VERSION, sorted(home.slugs), home.name, sorted(clone.shallow_edges)]
        if self._seal() == _read(self._seal_path):
            self._db = _connect(path)
            with suppress(sqlite3.OperationalError):  # A read-only clone, or a full disk.
                if self.recall("basis") == basis and self._catch_up(tip):
                    return
            self._db.close()
        self._rebuild(tip, basis)

    def _catch_up(self, tip: str) -> bool:
        if self.recall("tip") == tip:
            return True
        # Asked again under SQLite's lock, or two commands at once could both add the new commits.
        self._db.execute("BEGIN IMMEDIATE")
        old_tip = self.recall("tip")
        if not (old_tip and history.is_ancestor(self._clone, old_tip, tip)):
            return False
        self._read_commits(tip, old_tip)
        self._db.commit()
        self._write_seal()
        return True

    def close(self) -> None:
        """Notes only save time, so they are dropped if the file is read-only or stays locked."""
        if self._new_notes and not self._is_in_memory:
            with suppress(sqlite3.Error):
                self._db.execute("PRAGMA busy_timeout = 200")
                self._db.executemany(_NOTE, self._new_notes.items())
                self._db.commit()
                self._write_seal()
        self._db.close()

    @staticmethod
    def discard(path: Path) -> None:
        with suppress(OSError):
            path.unlink()

    def recall(self, key: str) -> Any:
        if key in self._new_notes:
            return json.loads(self._new_notes[key])
        row = self._db.execute("SELECT value FROM notes WHERE key = ?", [key]).fetchone()
        return row and json.loads(row[0])

    def remember(self, key: str, value: object) -> None:
        """Written at `close`, so that a long question does not keep other commands waiting."""
        self._new_notes[key] = json.dumps(value)

    def all(self) -> Iterator[IndexedCommit]:
        return map(IndexedCommit._make, self._db.execute(f"{_ENTRIES} ORDER BY age DESC"))

    def count(self) -> int:
        return int(self._db.execute("SELECT count(*) FROM commits").fetchone()[0])

    def with_relations(self) -> list[IndexedCommit]:
        return self._where("age IN (SELECT age FROM mentions)")

    def with_oid(self, prefix: str) -> list[IndexedCommit]:
        found = self._where("substr(oid, 1, 7) = ?", prefix[:7])
        return [entry for entry in found if entry.oid.startswith(prefix)]

    def with_shipit_id(self, prefix: str) -> list[IndexedCommit]:
        found = self._where("substr(shipit_id, 1, 7) = ?", prefix[:7])
        return [entry for entry in found if entry.shipit_id.startswith(prefix)]

    def with_revision(self, revision: str) -> list[IndexedCommit]:
        found = self._where("revision = ?", int(revision[1:]))
        found += self._where("age IN (SELECT age FROM commits WHERE more_revisions > '')")
        return sorted({entry for entry in found if revision in entry.revisions})

    def with_pull(self, number: int) -> list[IndexedCommit]:
        return self._where("pull = ?", number) if number else []

    def with_title(self, title: str) -> list[IndexedCommit]:
        return self._where("title_key = ?", title_key(title))

    def sharing_an_id(self) -> list[IndexedCommit]:
        twice = "{0} IN (SELECT {0} FROM commits WHERE {0} > 0 GROUP BY {0} HAVING count(*) > 1)"
        return self._where(f"{twice.format('revision')} OR {twice.format('pull')}")

    def mentioning(self, entry: IndexedCommit) -> list[IndexedCommit]:
        """Later commits that may be about this one. The caller works out which really are."""
        keys = lookup_keys(entry.revisions, [entry.oid, entry.shipit_id], entry.pull, entry.title)
        mentioned = f"SELECT age FROM mentions WHERE key IN ({', '.join('?' * len(keys))})"
        return [e for e in self._where(f"age IN ({mentioned})", *keys) if e.place > entry.place]

    def merge_of(self, entry: IndexedCommit) -> list[IndexedCommit]:
        """The merge that brought this commit onto the trunk, if one did."""
        return self._where("age IN (SELECT merge_age FROM merged WHERE age = ?)", -entry.place)

    def merged_by(self, entry: IndexedCommit) -> list[IndexedCommit]:
        side = "age IN (SELECT age FROM merged WHERE merge_age = ?)"
        return self._where(side, -entry.place) if entry.is_merge else []

    def merged_places(self) -> set[int]:
        """The places of the merges, and of the commits that they brought in."""
        return {-age for row in self._db.execute("SELECT * FROM merged") for age in row}

    def line_after(self, entry: IndexedCommit) -> Sequence[str] | None:
        """The later commits, oldest first, or None if they are not a straight line."""
        count, merges = self._db.execute(
            "SELECT count(*), total(is_merge) FROM commits WHERE age < ?", [-entry.place]
        ).fetchone()
        return None if merges else self._newest_first[:count][::-1]

    def newest(self, count: int) -> list[str]:
        rows = self._db.execute("SELECT oid FROM commits ORDER BY age LIMIT ?", [count])
        return [row[0] for row in rows]

    @cached_property
    def _newest_first(self) -> list[str]:
        return self.newest(self.count())

    def _where(self, condition: str, *values: object) -> list[IndexedCommit]:
        rows = self._db.execute(f"{_ENTRIES} WHERE {condition}", values)
        return sorted(map(IndexedCommit._make, rows))

    def _rebuild(self, tip: str, basis: object) -> None:
        """Beside the old file, so that another reader never sees half an index."""
        draft = draft_of(self._path)
        try:
            self._path.parent.mkdir(exist_ok=True)
            self._discard_abandoned_drafts()
            draft.unlink(missing_ok=True)
            self._fill(_connect(draft), tip, basis)
            self._db.close()
            make_way(self._path)
            draft.replace(self._path)
            self._write_seal()
            self._db = _connect(self._path)
        except (OSError, sqlite3.OperationalError):
            # A read-only clone or a full disk costs only time.
            self._fill(_connect(":memory:"), tip, basis)
            self._is_in_memory = True
        finally:
            self.discard(draft)

    def _discard_abandoned_drafts(self) -> None:
        """A command that was killed leaves one, as large as the index."""
        for draft in self._path.parent.glob(f"{self._path.stem}.*.tmp"):
            with suppress(OSError):
                if draft.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    draft.unlink()

    def _fill(self, db: sqlite3.Connection, tip: str, basis: object) -> None:
        self._db = db
        db.executescript(_TABLES)
        self._read_commits(tip, None)
        db.execute(_NOTE, ["basis", json.dumps(basis)])
        db.executescript(_INDEXES)

    def _read_commits(self, tip: str, old_tip: str | None) -> None:
        read_commits(self._db, self._clone, self._home, tip, old_tip)
        self._db.execute(_NOTE, ["tip", json.dumps(tip)])

    @property
    def _seal_path(self) -> Path:
        return self._path.with_suffix(".seal")

    def _write_seal(self) -> None:
        with suppress(OSError):  # The next command rebuilds.
            make_way(self._seal_path)
            self._seal_path.write_text(self._seal())

    def _seal(self) -> str:
        """SQLite notices damage only in the pages that it reads, and only some of it."""
        try:
            stat = self._path.stat()
        except OSError:
            return "absent"
        return f"{stat.st_ino} {stat.st_size} {stat.st_mtime_ns}"


def _connect(path: Path | str) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=30)
    db.executescript(
        "PRAGMA synchronous = OFF; PRAGMA journal_mode = MEMORY; PRAGMA page_size = 16384;"
    )
    return db


def _read(path: Path) -> str | None:
    try:
        return path.read_text().replace("absent", "")
    except (OSError, ValueError):
        return None
