"""`revert`: list a change's hunks, or revert it on HEAD. Neither needs a network."""

from typing import NamedTuple

from stacktool.changes.trunk import find_trunk_offline
from stacktool.context import Context
from stacktool.revert.building import Reverts, build_for
from stacktool.revert.inventory import Inventory
from stacktool.revert.landed_change import LandedChange, TrunkHistory
from stacktool.revert.listing import Chooser, ListedHunk, describe
from stacktool.revert.on_head import PendingCommit, begin_edit, needs_here, report_pause
from stacktool.revert.outcome import RevertOutcome, RevertRow, on_head, outcome_of
from stacktool.revert.request import HunkSelection, RevertRequest
from stacktool.revert.selection import select
from stacktool.rewrite.move_branch import apply_move, branch_move
from stacktool.rewrite.pause import editing


class Hunks(NamedTuple):
    """A change's numbered hunks, for `--list-hunks`."""

    subject: LandedChange
    hunks: list[ListedHunk]
    notes: list[str]


def list_hunks(context: Context, words: str, selection: HunkSelection, base: str | None) -> Hunks:
    trunk = find_trunk_offline(context, base)
    past = TrunkHistory(context, trunk, context.clone.head().oid)
    if past.lacking(subject := past.find(words)):
        past = TrunkHistory(context, trunk, trunk.tip)
        subject = past.find(words)
    return hunks_of(past, subject, selection)


def hunks_of(past: TrunkHistory, subject: LandedChange, selection: HunkSelection) -> Hunks:
    inventory = Inventory(past.context.clone, subject, past.onto)
    pieces, notes = select(inventory, selection)
    return Hunks(subject, describe(inventory, pieces), notes)


def revert_on_head(
    context: Context,
    request: RevertRequest,
    base: str | None,
    *,
    here: bool,
    choose: Chooser | None = None,
) -> RevertOutcome:
    clone, dry_run = context.clone, context.dry_run
    with editing(context, "revert", allows_bare=True) as (_, paused):
        if paused:
            return report_pause(context, paused)
        head = clone.head()
        past = TrunkHistory(context, find_trunk_offline(context, base), head.oid)
        subject = past.find(request.target)
        refusal = needs_here(past, "--submit to open a PR without touching your branch")
        # If the commits on HEAD are this very revert, "already done" is the better answer.
        may_be_done = subject.reverts and not choose
        if past.unlanded and not here and not may_be_done:
            raise refusal
        reverts = build_for(past, subject, request, choose)
        if not reverts.commits:
            return RevertOutcome(notes=reverts.notes)
        if past.unlanded and not here:
            raise refusal
        if request.edit and not dry_run:
            begin_edit(context, "revert", head, _pending(reverts))
        else:
            apply_move(context, branch_move(context, "revert", head, reverts.commits[-1]))
    exists = not (dry_run or request.edit)
    action = "editing" if request.edit else "committed"
    changes = (
        RevertRow(on_head(commit, exists=exists), action, None) for commit in reverts.commits
    )
    next_command = "stacktool revert --continue" if request.edit else "stacktool submit"
    return outcome_of(clone, reverts, list(changes), dry_run, next_command=next_command)


def _pending(reverts: Reverts) -> PendingCommit:
    draft, commit = reverts.drafts[-1], reverts.commits[-1]
    edited, partial = (draft.as_edited(leaves_some=flag).message for flag in (False, True))
    return PendingCommit(
        commit.parents[0],
        draft.tree,
        None,
        draft.conflicts,
        draft.message,
        edited,
        partial,
    )
