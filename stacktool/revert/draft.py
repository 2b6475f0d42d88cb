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
from stacktool.revert.guard_hunks import (
    GuardedFile,
    GuardFailedError,
    GuardFailure,
    choose_guards,
    guard_refusal,
)
from stacktool.revert.hunk_inventory import HunkInventory, Pieces
from stacktool.revert.landed_change import LandedChange
from stacktool.revert.message import revert_message
from stacktool.revert.remove_hunks import HunkRemover, RevertedTree
from stacktool.revert.request import Platform, RevertRequest


@dataclass(frozen=True)
class RevertDraft:
    """The revert of one change, before it is committed."""

    inventory: HunkInventory
    pieces: Pieces
    tree: str
    conflicts: tuple[str, ...]
    guarded: tuple[GuardedFile, ...]
    scope: RevertScope
    reason: str
    category: str | None
    asking: Requester | None

    @property
    def original(self) -> LandedChange:
        return self.inventory.original

    @property
    def note(self) -> RevertNote:
        note = self.original.note(Action.REVERT)
        return note._replace(category=self.category, scope=self.scope, asking=self.asking)

    @property
    def message(self) -> str:
        return revert_message(self.inventory, self.note, self.pieces, self.reason)

    def as_edited(self, *, leaves_some: bool) -> "RevertDraft":
        left = max(self.scope.left, int(leaves_some))
        return replace(self, scope=self.scope._replace(left=left, seal=None))


def unreverted(
    inventory: HunkInventory, pieces: Collection[Piece], platform: Platform | None
) -> Pieces:
    """The hunks that no earlier revert has removed, or guarded for this platform."""
    original = inventory.original
    unrecorded = [revert for revert in original.reverts if not revert.scope]
    # A diff is the last resort: lines that repeat mislead it, and so do old lines in a guard.
    if original.is_reverted or (unrecorded and not any(revert.has_guards for revert in unrecorded)):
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
    inventory: HunkInventory,
    chosen: Collection[Piece],
    request: RevertRequest,
) -> RevertDraft | None:
    """The revert of the chosen hunks. None if they are all reverted already."""
    platform = request.platform
    if not (pieces := unreverted(inventory, chosen, platform)):
        return None
    remover = HunkRemover(clone, merger, inventory, is_for_editing=request.edit)
    guards = None
    if platform:
        guards, undone = _behind_guards(clone, config, platform, remover, inventory, pieces)
    if guards is None or _leave_no_platform(inventory, guards, pieces):
        guards, undone = None, remover.remove(pieces, None)
    tree, conflicts, guarded = undone
    if tree == inventory.today and not conflicts:
        return None
    left = unreverted(inventory, inventory.pieces, None) - (frozenset() if guards else pieces)
    seal = seal_of(hunks.patch_of_trees(clone, inventory.today, tree))
    scope = RevertScope(
        frozenset(p.index for p in pieces), len(inventory.pieces), len(left), guards, seal
    )
    paths = {inventory.path_today(piece.file) for piece in pieces if guards}
    own = tuple(file for file in guarded if file.path in paths)
    why = request.reason, request.category, request.asking
    return RevertDraft(inventory, pieces, tree, conflicts, own, scope, *why)


def _leave_no_platform(inventory: HunkInventory, guards: Guards, pieces: Pieces) -> bool:
    """Whether these guards, with the earlier ones, would leave the hunks on no platform."""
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
    remover: HunkRemover,
    inventory: HunkInventory,
    pieces: Pieces,
) -> tuple[Guards, RevertedTree]:
    """Guard the hunks. After a failure it tries the rest, so that its hint names every one."""
    failures: dict[Piece, GuardFailure] = {}
    while rest := pieces.difference(failures):
        try:
            guards = choose_guards(clone, config, platform, inventory, rest)
            undone = remover.remove(rest, guards)
        except GuardFailedError as error:
            failures |= error.failures
            if rest & error.failures.keys():
                continue
        if failures:
            break
        return guards, undone
    raise guard_refusal(inventory, failures, pieces)
