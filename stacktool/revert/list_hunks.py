"""Hunks as a person reads them, for `--list-hunks` and `-i`."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from stacktool.git.runner import decode
from stacktool.model.reverts.pieces import FileChange, Piece, PieceKind, Presence, lines_of
from stacktool.model.text import readable
from stacktool.revert.hunk_inventory import HunkInventory

_CONTEXT = 2
_NOTES = {
    Presence.EDITED: "edited since",
    Presence.GUARDED: "behind a guard",
    Presence.REVERTED: "already reverted",
}


class ListedHunk(NamedTuple):
    """One hunk, with its state today and its lines."""

    piece: Piece
    presence: Presence
    path_today: str
    lines: tuple[str, ...]  # as in a unified diff of the original change

    @property
    def notes(self) -> str:
        moved = f"now {self.path_today}" if self.path_today != self.piece.file.path else None
        return "; ".join(filter(None, [self.piece.about, moved, _NOTES.get(self.presence)]))


Chooser = Callable[[Sequence[ListedHunk]], Sequence[ListedHunk]]


def describe(inventory: HunkInventory, pieces: Iterable[Piece]) -> list[ListedHunk]:
    @cache
    def lines(file: FileChange) -> list[list[str]]:
        sides = map(lines_of, inventory.texts(file))
        return [[readable(decode(line)).rstrip("\r\n") for line in side] for side in sides]

    def excerpt(piece: Piece) -> tuple[str, ...]:
        (old, new), (removed, added) = lines(piece.file), piece.span
        # Context stops short of the next hunk, whose lines would look unchanged.
        near = inventory.pieces[max(piece.index - 2, 0) : piece.index + 1]
        spans = [
            p.span.new
            for p in near
            if p.file == piece.file and p.kind is PieceKind.LINES and p != piece
        ]
        top = max([added.start - _CONTEXT, 0, *(s.stop for s in spans if s.stop <= added.start)])
        end = min([added.stop + _CONTEXT, *(s.start for s in spans if s.start >= added.stop)])
        return (
            *(f" {line}" for line in new[top : added.start]),
            *(f"-{old[number]}" for number in removed),
            *(f"+{new[number]}" for number in added),
            *(f" {line}" for line in new[added.stop : end]),
        )

    return [
        ListedHunk(
            p,
            inventory.presence(p),
            inventory.path_today(p.file),
            excerpt(p) if p.kind is PieceKind.LINES else (),
        )
        for p in pieces
    ]


def remembering_choice(choose: Chooser) -> Chooser:
    """A revert that lost a race is built again, and must not ask again."""
    picked: list[set[str]] = []

    def recall(offered: Sequence[ListedHunk]) -> list[ListedHunk]:
        if not picked:
            picked.append({each.piece.name for each in choose(offered)})
        return [each for each in offered if each.piece.name in picked[0]]

    return recall
