"""Reading the trunk's commits into the index. The loop here is most of a first `show`."""

import sqlite3
from collections.abc import Iterator, Mapping

from stacktool.git import history
from stacktool.git.clone import Clone
from stacktool.model.commits.identifiers import RepoNames, read_identifiers
from stacktool.model.reverts.relation import may_have_relation, mention_keys, title_key

# git lists the newest commit first and SQLite appends fastest, so rows are numbered by age,
# and each reading starts far below the last.
_READING = 1 << 32


def read_commits(
    db: sqlite3.Connection, clone: Clone, home: RepoNames, tip: str, old_tip: str | None
) -> None:
    age = (db.execute("SELECT min(age) FROM commits").fetchone()[0] or 0) - _READING
    mentions: list[tuple[str, int]] = []
    # From the newest merge down; above it, the history is a straight line.
    graph: dict[str, tuple[int, str]] = {}
    for batch in history.stream_log(clone, tip, old_tip):
        rows = []
        for oid, parents, time, author, text in batch:
            age += 1
            lower, is_merge = text.lower(), 1 if " " in parents else 0
            if is_merge or graph:
                graph[oid] = age, parents
            title, ids, pull, export = read_identifiers(text, lower, home)
            if may_have_relation(lower):
                mentions += [(key, age) for key in mention_keys(text)]
            else:
                text = ""
            own = ids[-1] if ids else 0
            more = " ".join(f"D{number}" for number in ids[:-1]) if len(ids) > 1 else ""
            at, key = int(time or 0), title_key(title)
            rows.append((age, oid, at, author, title, is_merge, own, more, pull, export, text, key))
        db.executemany("INSERT INTO commits VALUES (?,?,?,?,?,?,?,?,?,?,?,?)", rows)
    db.executemany("INSERT INTO mentions VALUES (?, ?)", mentions)
    db.executemany("INSERT INTO merged VALUES (?, ?)", _side_commits(graph))


def _side_commits(graph: Mapping[str, tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """The age of each commit off the first-parent line, and of the merge that brought it in."""
    line, oid = [], next(iter(graph), "")
    while oid in graph:
        line.append(oid)
        oid = graph[oid][1].partition(" ")[0]
    seen = set(line)
    for merge_age, parents in map(graph.__getitem__, reversed(line)):
        pending = parents.split()[1:]
        while pending:
            if (oid := pending.pop()) in graph and oid not in seen:
                seen.add(oid)
                pending += graph[oid][1].split()
                yield graph[oid][0], merge_age
