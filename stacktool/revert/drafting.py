"""The revert of one change: its tree, its scope and its message."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from stacktool.git import hunks
from stacktool.git.clone import Clone
from stacktool.git.merging import Merger
from stacktool.model.config import Config
from stacktool.model.extent import seal_of
from stacktool.model.pieces import Piece, Presence
from stacktool.model.revert_note import Action, RevertNote, Scope
from stacktool.revert.guarding import GuardedFile, choose_guards
from stacktool.revert.inventory import Inventory, Pieces
from stacktool.revert.request import Platform, RevertRequest
from stacktool.revert.subject import Subject
from stacktool.revert.undoing import Undoer
from stacktool.revert.wording import revert_message


@dataclass(frozen=True)
class Draft:
    inventory: Inventory
    pieces: Pieces
    tree: str
    conflicts: tuple[str, ...]
    guarded: tuple[GuardedFile, ...]
    scope: Scope
    reason: str
    category: str | None

    @property
    def subject(self) -> Subject:
        return self.inventory.subject

    @property
    def note(self) -> RevertNote:
        return self.subject.note(Action.REVERT)._replace(category=self.category, scope=self.scope)

    @property
    def message(self) -> str:
        return revert_message(self.inventory, self.note, self.pieces, self.reason)

    def as_edited(self, *, leaves_some: bool) -> "Draft":
        left = max(self.scope.left, leaves_some)
        return replace(self, scope=self.scope._replace(left=left, seal=None))


def still_there(
    inventory: Inventory, pieces: Collection[Piece], platform: Platform | None
) -> Pieces:
    """Those that no earlier revert has dealt with in the way that is asked for now."""
    if not inventory.subject.reverts:
        return frozenset(pieces)
    done = {piece for piece in pieces if inventory.presence(piece) is Presence.REVERTED}
    if all(revert.scope for revert in inventory.subject.reverts):
        # Their own word is surer than a diff, which lines that repeat can mislead.
        done = done if inventory.subject.is_reverted else set(inventory.undone)
    for guards, guarded in inventory.layers.items():
        if platform and (guards.platform, guards.keeps_change) == (
            platform.name,
            platform.keeps_change,
        ):
            done |= guarded
    return frozenset(pieces) - done


def draft_revert(
    clone: Clone,
    merger: Merger,
    config: Config,
    inventory: Inventory,
    chosen: Collection[Piece],
    request: RevertRequest,
) -> Draft | None:
    """None if all of that is gone already."""
    platform = request.platform
    if not (pieces := still_there(inventory, chosen, platform)):
        return None
    guards = choose_guards(clone, config, platform, inventory, pieces) if platform else None
    tree, conflicts, guarded = Undoer(clone, merger, inventory).undo(pieces, guards)
    if tree == inventory.today and not conflicts:
        return None
    left = still_there(inventory, inventory.pieces, None) - (frozenset() if guards else pieces)
    seal = seal_of(hunks.patch_of_trees(clone, inventory.today, tree))
    scope = Scope(
        frozenset(p.index for p in pieces), len(inventory.pieces), len(left), guards, seal
    )
    paths = {inventory.path_today(piece.file) for piece in pieces if guards}
    own = tuple(file for file in guarded if file.path in paths)
    return Draft(inventory, pieces, tree, conflicts, own, scope, request.reason, request.category)
