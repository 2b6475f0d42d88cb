"""Which later commits a conflict comes from."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from stacktool.git import hunks, objects, trees
from stacktool.git.changed_lines import BlobPair, spans_between
from stacktool.git.clone import Clone
from stacktool.model.reverts.pieces import FileChange, Piece, PieceKind, followed, touches
from stacktool.revert.hunk_inventory import HunkInventory

_MOST_NAMED = 8


class BlamedCommit(NamedTuple):
    """A later commit that may have caused a conflict."""

    commit: str
    path: str
    is_certain: bool  # or else it merely changed a file that is in conflict


def blame_conflict(
    clone: Clone,
    inventory: HunkInventory,
    pieces: Collection[Piece],
    conflicts: Collection[str],
    tip: str,
) -> list[BlamedCommit]:
    """The commits that edited the hunks' lines or the lines beside them."""
    by_file: dict[FileChange, list[Piece]] = {}
    for piece in pieces:
        by_file.setdefault(piece.file, []).append(piece)
    names = {f: {f.old_path, f.path, inventory.path_today(f)} for f in by_file}
    files = [file for file in by_file if names[file] & set(conflicts)] or list(by_file)
    versions = list(_later_versions(clone, inventory.original.commit.oid, tip, files))
    pairs = {(oid, file): _pairs(file, change) for oid, file, change in versions}
    spans = spans_between(clone, (pair for both in pairs.values() for pair in both or ()))

    def collides(oid: str, file: FileChange, change: FileChange) -> bool:
        both, own = pairs[oid, file], by_file[file]
        if any(piece.kind is PieceKind.RENAME for piece in own) and change.old_path != change.path:
            return True
        if both is None or any(
            piece.kind not in (PieceKind.LINES, PieceKind.MODE, PieceKind.RENAME) for piece in own
        ):
            return change.old != change.new
        places = (followed(p.span.new, spans[both[0]]) for p in own if p.kind is PieceKind.LINES)
        return any(touches(lines, spans[both[1]]) for lines in places)

    found = [
        BlamedCommit(oid, inventory.path_today(f), collides(oid, f, c)) for oid, f, c in versions
    ]
    explained = {suspect.path for suspect in found if suspect.is_certain}
    return [suspect for suspect in found if suspect.is_certain or suspect.path not in explained]


def commits_changing(
    clone: Clone, since: str, tip: str, paths: Collection[str], but: Collection[str]
) -> list[str]:
    """Lines for an error that name the commits which changed these files, newest first."""
    found = {
        oid: c.path for oid, c in trees.later_changes(clone, since, tip, paths) if oid not in but
    }
    commits = objects.read_commits(clone, list(found)[:_MOST_NAMED])
    lines = [f"- {commit.label} changes {found[oid]}" for oid, commit in commits.items()]
    return lines + [f"- and {len(found) - len(lines)} more"] * (len(found) > len(lines))


def _pairs(file: FileChange, later: FileChange) -> tuple[BlobPair, BlobPair] | None:
    """From the change to just before the later commit, and across that commit."""
    ours, before, after = file.new, later.old, later.new
    if ours and before and after and all(each.is_regular for each in (ours, before, after)):
        return (ours.oid, before.oid), (before.oid, after.oid)
    return None


def _later_versions(
    clone: Clone, since: str, tip: str, files: Collection[FileChange]
) -> Iterator[tuple[str, FileChange, FileChange]]:
    """A commit, one of the files, and what the commit did to it under any of its later names."""
    pending = [(since, {path: file for file in files for path in (file.old_path, file.path)})]
    seen: set[tuple[str, FileChange]] = set()
    while pending:
        start, followed_files = pending.pop()
        for oid, change in trees.later_changes(clone, start, tip, followed_files):
            file = followed_files[change.path]
            if change.new is None and (
                name := hunks.renames(clone, f"{oid}^", oid).get(change.path)
            ):
                change = change._replace(path=name, new=trees.files_in(clone, oid, [name])[name])
                pending += [(oid, {name: file})] * ((oid, file) not in seen)
            if (oid, file) not in seen:
                seen.add((oid, file))
                yield oid, file, change
