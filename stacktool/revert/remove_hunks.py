"""Removing hunks of one change from today's tree, allowing for its earlier reverts."""

from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from stacktool.errors import StacktoolError
from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.git.merging import Merged, Merger
from stacktool.model.reverts.note import Guards
from stacktool.model.reverts.pieces import File, PieceKind
from stacktool.revert.guard_hunks import GuardedFile, guard_tree
from stacktool.revert.hunk_inventory import HunkInventory, Layers, Pieces
from stacktool.revert.restore import restore


class RevertedTree(NamedTuple):
    """A tree without some hunks, with its conflicts and the files that got guards."""

    tree: str
    conflicts: tuple[str, ...] = ()
    guarded: tuple[GuardedFile, ...] = ()


class HunkRemover:
    """Removes hunks of a change, everywhere or behind a platform's guards."""

    def __init__(
        self, clone: Clone, merger: Merger, inventory: HunkInventory, *, is_for_editing: bool
    ) -> None:
        self._clone = clone
        self._merger = merger
        self._inventory = inventory
        self._is_for_editing = is_for_editing

    def remove(self, pieces: Pieces, guards: Guards | None) -> RevertedTree:
        inventory = self._inventory
        files = {piece.file for piece in pieces}
        is_near_guards = any(p.file in files for each in inventory.layers.values() for p in each)
        if is_near_guards and (pristine := self._before_earlier_reverts()):
            # A guard may hold two copies of a line, and a merge would reach only one of them.
            if guards is None:
                return self._from_pristine(
                    pristine, inventory.undone | pieces, _less(inventory.layers, pieces)
                )
            wider = inventory.layers.get(guards, frozenset()) | pieces
            return self._from_pristine(
                pristine, inventory.undone, inventory.layers | {guards: wider}
            )
        if guards:
            return self._with_guards(inventory.today, inventory.undone, {guards: pieces})
        merged = self._without_hunks(inventory.today, inventory.undone, pieces)
        return RevertedTree(*self._resolve_guard_conflicts(merged, pieces))

    def _before_earlier_reverts(self) -> str | None:
        """Today's tree without them, provided that making them again gives back today's."""
        inventory = self._inventory
        restored = restore(self._clone, self._merger, inventory.original, inventory.today)
        if restored.conflicts:
            return None
        try:
            again = self._from_pristine(restored.tree, inventory.undone, inventory.layers)
        except StacktoolError:
            return None
        return restored.tree if again.tree == inventory.today else None

    def _resolve_guard_conflicts(self, merged: Merged, pieces: Pieces) -> Merged:
        """Guards written by hand can go from a file that returns to its old state entirely."""
        inventory = self._inventory
        guarding = tuple(revert for revert in inventory.original.reverts if revert.has_guards)
        staying = set(inventory.pieces) - pieces - inventory.undone
        kept = {inventory.path_today(piece.file) for piece in staying}
        if not (merged.conflicts and guarding) or kept & set(merged.conflicts):
            return merged
        original = replace(inventory.original, reverts=guarding)
        restored = restore(self._clone, self._merger, original, inventory.today)
        again = self._without_hunks(restored.tree, inventory.undone, pieces)
        if restored.conflicts or again.conflicts:
            return merged
        files = trees.files_in(self._clone, again.tree, merged.conflicts)
        resolved = {path: files.get(path) for path in merged.conflicts}
        return Merged(trees.with_files(self._clone, merged.tree, resolved))

    def _from_pristine(self, pristine: str, undone: Pieces, layers: Layers) -> RevertedTree:
        merged = self._without_hunks(pristine, frozenset(), undone)
        result = self._with_guards(merged.tree, undone, layers)
        return result._replace(conflicts=_joined(merged.conflicts, result.conflicts))

    def _with_guards(self, tree: str, undone: Pieces, layers: Layers) -> RevertedTree:
        """Each side of the outermost guard holds the inner guards that still matter there."""
        if not layers:
            return RevertedTree(tree)
        inner = dict(layers)
        guards, pieces = inner.popitem()
        kept = self._with_guards(tree, undone, inner)
        merged = self._without_hunks(tree, undone, pieces)
        gone = self._with_guards(merged.tree, undone | pieces, _less(inner, pieces))
        conflicts = _joined(kept.conflicts, merged.conflicts, gone.conflicts)
        is_marked = merged.conflicts and self._is_for_editing
        if (
            is_marked
            and (clashing := self._conflicting_hunks(tree, undone, pieces, merged)) < pieces
        ):
            # A file with markers takes no guard, so its other hunks get theirs first.
            rest = self._with_guards(tree, undone, layers | {guards: pieces - clashing})
            marked = self._without_hunks(rest.tree, undone, clashing)
            return RevertedTree(marked.tree, _joined(conflicts, marked.conflicts), rest.guarded)
        sides = kept.tree, gone.tree
        result, guarded = guard_tree(self._clone, self._inventory, guards, pieces, sides, conflicts)
        return RevertedTree(result, conflicts, tuple(guarded))

    def _conflicting_hunks(
        self, tree: str, undone: Pieces, pieces: Pieces, merged: Merged
    ) -> Pieces:
        """The hunks that conflict by themselves, or all if none does."""
        suspects = (p for p in pieces if self._inventory.path_today(p.file) in merged.conflicts)
        found = (p for p in suspects if self._without_hunks(tree, undone, frozenset([p])).conflicts)
        return frozenset(found) or pieces

    def _without_hunks(self, tree: str, undone: Pieces, pieces: Pieces) -> Merged:
        inventory = self._inventory
        before, after = map(inventory.tree_without, (undone, undone | pieces))
        merged = self._merger.replay(before, after, tree)
        # To git, deleting a file that has merely been moved is a conflict.
        added = (
            piece.file for piece in pieces if piece.kind is PieceKind.ADDED and merged.conflicts
        )
        moved: dict[str, File | None] = {
            inventory.path_today(file): None
            for file in added
            if inventory.path_today(file) != file.path and inventory.file_today(file) == file.new
        }
        if not moved:
            return merged
        return self._merger.replay(before, after, trees.with_files(self._clone, tree, moved))


def _less(layers: Layers, pieces: Pieces) -> Layers:
    return {guards: each - pieces for guards, each in layers.items() if each - pieces}


def _joined(*paths: Collection[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for each in paths for path in each))
