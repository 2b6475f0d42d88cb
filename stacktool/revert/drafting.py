"""The revert of one change: its tree, its scope and its message."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from stacktool.git import hunks
from stacktool.git.clone import Clone
from stacktool.git.merging import Merger
from stacktool.model.reverts.extent import seal_of
from stacktool.model.reverts.note import Action, Guards, Requester, RevertNote, RevertScope
from stacktool.model.reverts.pieces import Piece, Presence
from stacktool.model.settings.config import Config
from stacktool.revert.guard_faults import Fault, GuardFaultError, refusal
from stacktool.revert.guarding import GuardedFile, choose_guards
from stacktool.revert.inventory import Inventory, Pieces
from stacktool.revert.landed_change import LandedChange
from stacktool.revert.message import revert_message
from stacktool.revert.request import Platform, RevertRequest
from stacktool.revert.undoing import RevertedTree, Undoer


@dataclass(frozen=True)
class Draft:
    inventory: Inventory
    pieces: Pieces
    tree: str
    conflicts: tuple[str, ...]
    guarded: tuple[GuardedFile, ...]
    scope: RevertScope
    reason: str
    category: str | None
    asking: Requester | None

    @property
    def subject(self) -> LandedChange:
        return self.inventory.subject

    @property
    def note(self) -> RevertNote:
        note = self.subject.note(Action.REVERT)
        return note._replace(category=self.category, scope=self.scope, asking=self.asking)

    @property
    def message(self) -> str:
        return revert_message(self.inventory, self.note, self.pieces, self.reason)

    def as_edited(self, *, leaves_some: bool) -> "Draft":
        left = max(self.scope.left, int(leaves_some))
        return replace(self, scope=self.scope._replace(left=left, seal=None))


def still_there(
    inventory: Inventory, pieces: Collection[Piece], platform: Platform | None
) -> Pieces:
    """Those that no earlier revert has dealt with in the way that is asked for now."""
    subject = inventory.subject
    unrecorded = [revert for revert in subject.reverts if not revert.scope]
    # A diff is the last resort: lines that repeat mislead it, and so do old lines in a guard.
    if subject.is_reverted or (unrecorded and not any(revert.has_guards for revert in unrecorded)):
        done = {piece for piece in pieces if inventory.presence(piece) is Presence.REVERTED}
    else:
        done = set(inventory.undone)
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
    undoer = Undoer(clone, merger, inventory, is_for_editing=request.edit)
    guards = None
    if platform:
        guards, undone = _behind_guards(clone, config, platform, undoer, inventory, pieces)
    if guards is None or _leave_no_platform(inventory, guards, pieces):
        guards, undone = None, undoer.undo(pieces, None)
    tree, conflicts, guarded = undone
    if tree == inventory.today and not conflicts:
        return None
    left = still_there(inventory, inventory.pieces, None) - (frozenset() if guards else pieces)
    seal = seal_of(hunks.patch_of_trees(clone, inventory.today, tree))
    scope = RevertScope(
        frozenset(p.index for p in pieces), len(inventory.pieces), len(left), guards, seal
    )
    paths = {inventory.path_today(piece.file) for piece in pieces if guards}
    own = tuple(file for file in guarded if file.path in paths)
    why = request.reason, request.category, request.asking
    return Draft(inventory, pieces, tree, conflicts, own, scope, *why)


def _leave_no_platform(inventory: Inventory, guards: Guards, pieces: Pieces) -> bool:
    """Whether the pieces now stand only where these guards would take them out."""
    opposed = (
        guarded
        for earlier, guarded in inventory.layers.items()
        if earlier.keeps_change != guards.keeps_change
        and set(guards.conditions) <= set(earlier.conditions)
    )
    return any(pieces <= guarded for guarded in opposed)


def _behind_guards(
    clone: Clone,
    config: Config,
    platform: Platform,
    undoer: Undoer,
    inventory: Inventory,
    pieces: Pieces,
) -> tuple[Guards, RevertedTree]:
    """After a fault it goes on with the rest, so that the flags in its hint are sure to do."""
    faults: dict[Piece, Fault] = {}
    while rest := pieces.difference(faults):
        try:
            guards = choose_guards(clone, config, platform, inventory, rest)
            undone = undoer.undo(rest, guards)
        except GuardFaultError as error:
            faults |= error.faults
            if rest & error.faults.keys():
                continue
        if faults:
            break
        return guards, undone
    raise refusal(inventory, faults, pieces)
