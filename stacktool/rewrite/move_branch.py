"""The one way to move HEAD, with or without its files, so that a kill loses nothing."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from stacktool.context import Context
from stacktool.errors import RefusedError, StacktoolError, UsageError
from stacktool.git import branches, checkout, history, index, notes, sequencer
from stacktool.git.clone import Clone, Head, head_moved
from stacktool.git.untrusted import without_tracked_hooks
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import Repository
from stacktool.model.reverts.pieces import FileChange
from stacktool.plan.apply import Applier, Step
from stacktool.state.journal import Journal, JournalEntry
from stacktool.state.paused import Move, OperationState, Paused, load_operation, save_operation


@dataclass(frozen=True)
class MoveHead(Step):
    """Move the local branch to commits that differ only in their messages."""

    head: Head
    new: str

    def describe(self) -> Iterator[str]:
        yield f"rewrite the trailers of the commits on {self.head.branch or 'HEAD'}"

    def apply(self, applier: Applier, repository: Repository) -> None:
        clone, successors = applier.context.clone, {}
        if notes.follow_rewrites(clone):
            tips = self.head.oid, self.new
            old, new = (history.walk(clone, [a], [b]).parents for a, b in (tips, tips[::-1]))
            successors = dict(zip(old, new, strict=False))
        _move_ref_only(clone, applier.journal, applier.command, self.head, self.new, successors)
        applier.head_now = self.new


def move_ref(context: Context, command: str, head: Head, successors: Mapping[str, Commit]) -> bool:
    """Move the branch to its commit's successor, and leave the index and the files as they are.

    Returns whether it moved, which it never does in a dry run.
    """
    new_ids = {old: new.oid for old, new in successors.items()}
    if context.dry_run or (top := new_ids.get(head.oid, head.oid)) == head.oid:
        return False
    if context.clone.head() != head:
        raise head_moved(head)
    _move_ref_only(context.clone, Journal(context), command, head, top, new_ids)
    return True


def _move_ref_only(
    clone: Clone,
    journal: Journal,
    command: str,
    head: Head,
    new: str,
    successors: Mapping[str, str],
) -> None:
    """The ref moves last and at once, so there is nothing to finish after a kill."""
    notes.copy(clone, successors, "amend")
    journal.record_move(command, head.ref, head.oid, new)
    clone.move_head(head, new, f"stacktool {command}")


def branch_move(context: Context, command: str, head: Head, top: Commit) -> Move:
    """The move of the current branch and its files to a new commit, with its journal entry."""
    entry = JournalEntry(command, int(context.clock.now()), head.ref, head.oid, top.oid)
    return Move(command, head, Head(top.oid, head.ref), (head.oid, top.tree), entries=(entry,))


def apply_move(context: Context, move: Move, then: Paused | None = None) -> None:
    """Make the move, or change nothing. A dry run only checks that it would lose no work.

    `then` is the command that is paused afterwards, if any.
    """
    clone = context.clone
    if clone.worktree is None:
        if context.dry_run:
            return
        raise UsageError(
            f"This clone is bare, so a {move.command} has no checkout to go on.",
            "Run it in an ordinary clone" + ", or add --submit" * (move.command == "revert") + ".",
        )
    if clone.head() != move.old:
        raise head_moved(move.old)
    if context.dry_run:
        with index.scratch(clone) as scratch:
            _check_files(scratch, move)
        return
    _check_branch(clone, move)
    before, under_way = load_operation(clone), OperationState(then, move)
    if move.trees is None:
        save_operation(clone, under_way)
    else:
        with index.locked(clone) as locked:
            due = _check_files(locked, move)
            save_operation(clone, under_way)
            try:
                checkout.switch_tree(locked, *move.trees, due)
            except RefusedError as error:
                if not isinstance(error, checkout.HalfWrittenError):
                    save_operation(clone, before)
                raise
            _mark_unmerged(locked, move)
    try:
        _move_refs(clone, move)
    except StacktoolError:
        with suppress(StacktoolError):  # Then the move stays on record, for a rerun to finish.
            _take_back(context, move, before.paused)
        raise
    _conclude(context, move, then, move.entries)


def finish_interrupted(context: Context) -> Move | None:
    """Finish the move that a killed command left, and return it. Hold the clone's lock."""
    if not context.dry_run:
        index.remove_stale_lock(context.clone)
    operation = load_operation(context.clone)
    if (move := operation.move) is None:
        return None
    if context.dry_run:
        raise RefusedError(
            f"`stacktool {move.command}` was interrupted.",
            "Run it again without --dry-run, and it will finish.",
        )
    clone = without_tracked_hooks(context.clone)  # The files may be those of someone's PR.
    head = clone.head()
    if head not in (move.old, move.new):
        save_operation(clone, OperationState())
        context.progress.relay(
            f"The interrupted {move.command} is forgotten, since HEAD has moved. "
            "Files that it had written may show in `git status`, or in your last commit."
        )
        return None
    if head == move.old:
        _check_branch(clone, move)
        if move.trees:
            with index.locked(clone) as locked:
                found = checkout.stage_partial_checkout(locked, *move.trees, move.overwrites)
                new = move.trees[1]
                checkout.switch_tree(locked, found, new, checkout.check_switch(locked, found, new))
                _mark_unmerged(locked, move)
        _move_refs(clone, move)
    recorded = Journal(context).entries[-len(move.entries) :]
    missing = tuple(entry for entry in move.entries if entry not in recorded)
    _conclude(context, move, operation.paused, missing)
    return move


def _check_files(clone: Clone, move: Move) -> list[FileChange]:
    if move.overwrites:
        checkout.stage(clone, move.overwrites)
    return checkout.check_switch(clone, *move.trees) if move.trees else []


def _check_branch(clone: Clone, move: Move) -> None:
    """A branch that HEAD is about to attach to must be where it was last seen."""
    new = move.new
    is_attached = new.branch and new.ref != move.old.ref
    if is_attached and clone.resolve(new.ref) not in (move.branch_tip, new.oid):
        raise RefusedError(
            f"{new.branch} has moved since this {move.command} began.",
            f"Give its commits another branch with `git branch --move {new.branch} NAME`, "
            f"put it back with `git branch {new.branch} {move.branch_tip or new.oid}`, "
            "then run the same command again.",
        )


def _mark_unmerged(clone: Clone, move: Move) -> None:
    if move.unmerged:
        index.mark_unmerged(clone, move.unmerged, move.sides)


def _move_refs(clone: Clone, move: Move) -> None:
    old, new, reason = move.old, move.new, f"stacktool {move.command}"
    if new == old:
        return
    # In the reflog's own words for a checkout, so that `git switch -` leads back.
    is_checkout = any(entry.left or (entry.undoes and not entry.new) for entry in move.entries)
    if is_checkout:
        reason = f"checkout: moving from {old.branch or old.oid} to {new.branch or new.oid}"
    if new.ref == old.ref:
        clone.move_head(old, new.oid, reason)
        return
    if new.branch and clone.resolve(new.ref) != new.oid:
        clone.move_head(Head(move.branch_tip or "", new.ref), new.oid, f"stacktool {move.command}")
    if move.upstream:
        branches.set_upstream(clone, new, move.upstream)
    branches.switch_head(clone, old, new, reason)


def _take_back(context: Context, move: Move, paused: Paused | None) -> None:
    """Put the files back after the ref refused to move."""
    if context.clone.head() == move.old:
        trees = move.trees[::-1] if move.trees else None
        back = replace(move, new=move.old, trees=trees, overwrites=(), entries=(), ends_git=False)
        apply_move(context, back, paused)


def _conclude(
    context: Context, move: Move, then: Paused | None, entries: tuple[JournalEntry, ...]
) -> None:
    if move.ends_git:
        sequencer.forget(context.clone, move.command)
    if entries:
        Journal(context).record(*entries)
    save_operation(context.clone, OperationState(then))
