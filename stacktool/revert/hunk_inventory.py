"""The pieces of a landed change, and what has become of each."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import groupby
from pathlib import PurePosixPath

from stacktool.errors import UsageError
from stacktool.git import hunks, objects, trees
from stacktool.git.changed_lines import BlobPair, spans_between
from stacktool.git.clone import Clone
from stacktool.model.reverts import pieces
from stacktool.model.reverts.note import Guards
from stacktool.model.reverts.pieces import File, FileChange, Piece, PieceKind, Presence, Span
from stacktool.revert.landed_change import LandedChange

Pieces = frozenset[Piece]
# The pieces that earlier reverts have put behind each guard, the innermost first.
Layers = dict[Guards, Pieces]


class HunkInventory:
    """The numbered hunks of a landed change, and the state of each in today's tree."""

    def __init__(self, clone: Clone, original: LandedChange, today: str) -> None:
        self._clone = clone
        self.original = original
        self.today = today
        self.files = trees.changed_files(
            clone, original.parent_tree, original.commit.tree, renames=True
        )
        pairs = {
            f: (f.old.oid, f.new.oid)
            for f in self.files
            if f.old and f.new and f.old.is_regular and f.new.is_regular
        }
        oids = list({oid for pair in pairs.values() if pair[0] != pair[1] for oid in pair})
        blobs = zip(oids, objects.read_blobs(clone, oids), strict=True)
        self._texts = {
            oid: blob for oid, blob in blobs if blob is not None and pieces.is_text(blob)
        }
        self._pairs = {f: pair for f, pair in pairs.items() if self._texts.keys() >= set(pair)}
        spans = spans_between(clone, self._pairs.values())
        self.pieces: list[Piece] = []
        for file in self.files:
            parts = _parts(file, spans[self._pairs[file]] if file in self._pairs else None)
            for number, (kind, span) in enumerate(parts, 1):
                self.pieces.append(Piece(len(self.pieces) + 1, number, file, kind, span))

    def texts(self, file: FileChange) -> tuple[bytes, bytes]:
        """Before and after, for a file that has pieces of the kind LINES."""
        old, new = self._pairs[file]
        return self._texts[old], self._texts[new]

    def path_today(self, file: FileChange) -> str:
        return self._moved.get(file.path, file.path)

    def file_today(self, file: FileChange) -> File | None:
        return self._files_today.get(self.path_today(file))

    def lines_today(self, piece: Piece) -> range:
        return pieces.followed(piece.span.new, self._edits_since(piece.file)[1])

    def presence(self, piece: Piece) -> Presence:
        if piece in self.undone or (self.original.is_reverted and not self.is_back):
            return Presence.REVERTED
        if any(piece in guarded for guarded in self.layers.values()):
            return Presence.GUARDED
        return self._seen(piece)

    @cached_property
    def is_back(self) -> bool:
        """Whether every hunk is present, as after a reland that does not say so."""
        return all(self._seen(piece) is Presence.STANDING for piece in self.pieces)

    @cached_property
    def undone(self) -> Pieces:
        """The hunks that earlier reverts record as removed, unless they are present again."""
        recorded = self._recorded.get(None, frozenset())
        standing = {piece for piece in recorded if self._seen(piece) is Presence.STANDING}
        # Among lines that repeat, a diff can take a piece's neighbours for the piece.
        expected = self._files_without(recorded) if standing else {}
        return recorded - {
            p for p in standing if expected.get(p.file.path) != self.file_today(p.file)
        }

    @cached_property
    def layers(self) -> Layers:
        guarded = ((guards, each - self.undone) for guards, each in self._recorded.items())
        return {guards: each for guards, each in guarded if guards and each}

    def tree_without(self, gone: Collection[Piece]) -> str:
        """The commit's tree, had it lacked these pieces."""
        if len(gone) == len(self.pieces):
            return self.original.parent_tree
        files = self._files_without(gone)
        self._check_fit(files)
        return trees.with_files(self._clone, self.original.commit.tree, files)

    def _files_without(self, gone: Collection[Piece]) -> dict[str, File | None]:
        removed: dict[str, File | None] = {}
        files: dict[str, File | None] = {}
        contents = {}
        for file, group in groupby(sorted(gone), lambda piece: piece.file):
            own = list(group)
            kinds = {piece.kind for piece in own}
            removed[file.path] = None
            path = file.old_path if PieceKind.RENAME in kinds else file.path
            if not (file.old and file.new) or kinds & {PieceKind.LINK, PieceKind.SUBMODULE}:
                files[path] = file.old
                continue
            mode = (file.old if PieceKind.MODE in kinds else file.new).mode
            if spans := [piece.span for piece in own if piece.kind is PieceKind.LINES]:
                contents[path] = mode, pieces.without_spans(*self.texts(file), spans)
            else:
                files[path] = File(mode, (file.old if PieceKind.BINARY in kinds else file.new).oid)
        return removed | files | trees.stored(self._clone, contents)

    def _check_fit(self, files: dict[str, File | None]) -> None:
        """A file may have made way for a folder of its name, or the other way round."""
        present = {file.path for file in self.files if file.new and file.path not in files}
        present |= {path for path, file in files.items() if file}
        for path in present:
            if clash := next(
                (p for p in map(str, PurePosixPath(path).parents) if p in present), None
            ):
                raise UsageError(
                    f"That would leave both a file {clash} and a file {path}.",
                    "Select both, or neither.",
                )

    @cached_property
    def _recorded(self) -> dict[Guards | None, Pieces]:
        recorded: dict[Guards | None, Pieces] = {}
        for scope in (revert.scope for revert in self.original.reverts):
            if scope and scope.of == len(self.pieces):
                named = {self.pieces[index - 1] for index in scope.hunks}
                recorded[scope.guards] = recorded.get(scope.guards, frozenset()) | named
        return recorded

    @cached_property
    def _moved(self) -> dict[str, str]:
        paths = {file.path for file in self.files if file.new}
        if paths == trees.files_in(self._clone, self.today, paths).keys():
            return {}
        return hunks.renames(self._clone, self.original.commit.tree, self.today)

    @cached_property
    def _files_today(self) -> dict[str, File]:
        return trees.files_in(self._clone, self.today, set(map(self.path_today, self.files)))

    @cached_property
    def _spans_to_today(self) -> dict[BlobPair, list[Span]]:
        now = {file: self.file_today(file) for file in self._pairs}
        wanted = (
            (oid, today.oid)
            for file, today in now.items()
            if today and today.is_regular
            for oid in self._pairs[file]
        )
        return spans_between(self._clone, wanted)

    def _edits_since(self, file: FileChange) -> list[list[Span]]:
        """From before the change to today, and from after it."""
        today = self.file_today(file)
        everything = [Span(range(1 << 40), range(0))]
        return [
            self._spans_to_today.get((oid, today.oid if today else ""), everything)
            for oid in self._pairs[file]
        ]

    def _seen(self, piece: Piece) -> Presence:
        file, today = piece.file, self.file_today(piece.file)
        if piece.kind is PieceKind.LINES:
            since_before, since_after = self._edits_since(file)
            is_old = not pieces.alters(piece.span.old, since_before)
            is_new = not pieces.alters(piece.span.new, since_after)
        elif piece.kind is PieceKind.RENAME:
            is_old, is_new = (self.path_today(file) == path for path in (file.old_path, file.path))
        elif piece.kind is PieceKind.MODE:
            is_old, is_new = (
                bool(f and today and f.mode == today.mode) for f in (file.old, file.new)
            )
        else:
            is_old, is_new = ((f and f.oid) == (today and today.oid) for f in (file.old, file.new))
        if is_old == is_new:
            return Presence.EDITED
        return Presence.STANDING if is_new else Presence.REVERTED


def _parts(file: FileChange, spans: list[Span] | None) -> Iterator[tuple[PieceKind, Span]]:
    old, new, nowhere = file.old, file.new, Span(range(0), range(0))
    if not (old and new):
        yield PieceKind.ADDED if new else PieceKind.DELETED, nowhere
    elif not (old.is_regular and new.is_regular):
        if old != new:
            yield (
                PieceKind.SUBMODULE if old.is_submodule or new.is_submodule else PieceKind.LINK,
                nowhere,
            )
    else:
        yield from ((PieceKind.LINES, span) for span in spans or ())
        if spans is None and old.oid != new.oid:
            yield PieceKind.BINARY, nowhere
        if old.mode != new.mode:
            yield PieceKind.MODE, nowhere
    if file.old_path != file.path:
        yield PieceKind.RENAME, nowhere
