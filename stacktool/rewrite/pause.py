"""What every command that can pause shares: the way in, and `--abort`."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.git import checkout, index, sequencer, trees, worktrees
from stacktool.git.untrusted import without_tracked_hooks
from stacktool.model.words import listed
from stacktool.rewrite.move_branch import apply_move, finish_interrupted
from stacktool.state.lock import clone_lock
from stacktool.state.paused import (
    Move,
    OperationState,
    Paused,
    find_unfinished,
    load_operation,
    refuse_if_unfinished,
    save_operation,
)


class FoundPause(NamedTuple):
    """What an earlier run of the same command left."""

    finished: Move | None  # a move that was interrupted, and is now done
    paused: Paused | None


@contextmanager
def editing(context: Context, command: str, *, allows_bare: bool = False) -> Iterator[FoundPause]:
    """Lock a clone that is fit to edit, after finishing any interrupted move.

    It refuses if anything is paused, unless this is the rerun of a command that was interrupted
    on its way to that pause. The caller then goes on as `--continue` would.
    """
    clone = context.clone
    if clone.worktree is None and not allows_bare:
        raise UsageError("This clone is bare, so it has no stack to edit.", "Use a worktree.")
    with clone_lock(context, command, while_paused=True):
        found = _recover(context, command)
        paused = found.paused
        awaits_git = paused and command in sequencer.COMMANDS and not paused.in_git
        if not (paused and (found.finished or awaits_git)):
            refuse_if_unfinished(clone)
        worktrees.check_only_here(clone, clone.head())
        yield found


@contextmanager
def resuming(context: Context, command: str) -> Iterator[FoundPause]:
    """For `--continue` and `--abort`. Nothing is paused only if a move was finished instead."""
    with clone_lock(context, command, while_paused=True):
        found = _recover(context, command)
        if not any(found):
            if other := find_unfinished(context.clone):
                raise UsageError(f"No {command} is waiting for edits. {other.message}", other.hint)
            raise UsageError(
                f"No {command} is waiting for edits.", f"See `stacktool {command} --help`."
            )
        yield found


def _recover(context: Context, command: str) -> FoundPause:
    clone = context.clone
    if move := finish_interrupted(context):
        what = move.command if any(e.new or e.undoes for e in move.entries) else "checkout"
        context.progress.relay(f"Finished the {what} that was interrupted.")
    paused = load_operation(clone).paused
    if paused and paused.in_git and not sequencer.is_ours(clone, paused.command):
        if not context.dry_run:  # The user has finished it with git, or given it up.
            sequencer.remove_include(clone, paused.command)
            save_operation(clone, OperationState())
        paused = None
    return FoundPause(
        move if move and move.command == command else None,
        paused if paused and paused.command == command else None,
    )


def check_head_is_in_place(context: Context, paused: Paused, ref: str | None = None) -> None:
    head, command = context.clone.head(), paused.command
    if head != (paused.at, ref or head.ref):
        raise RefusedError(
            f"HEAD has moved since this {command} began.",
            "Switch back to where you were, or if you committed its files, run "
            f"`git reset --soft {paused.at[:10]}`. "
            f"To forget it, run `stacktool {command} --abort`.",
        )


def abort(context: Context, command: str) -> str:
    """Put back HEAD and the files that the command wrote. Edits to others stay. Returns a note."""
    if command == "cherry-pick":  # The files may be those of someone's PR.
        context = replace(context, clone=without_tracked_hooks(context.clone))
    clone, given_up = context.clone, f"The {command} is given up."
    with resuming(context, command) as (finished, paused):
        if paused is None:
            if finished and finished.entries:
                return f"The {command} was past its conflicts. `stacktool undo` takes it back."
            return given_up
        head, paths = clone.head(), set(paused.paths)
        if paused.in_git:
            paths |= {*index.unmerged_paths(clone), *checkout.staged_unlike(clone, head.oid)}
        elif head.oid != paused.at:
            if not context.dry_run:
                save_operation(clone, OperationState())
            return f"{given_up} HEAD has moved since it began, and stays where it is."
        back = paused.head if command in sequencer.COMMANDS else head
        tip = clone.resolve(back.ref) if back.branch and back.ref != head.ref else None
        back = back._replace(oid=tip or back.oid)  # Someone may have moved the branch meanwhile.
        on_disk = trees.with_files(clone, head.oid, checkout.files_on_disk(clone, paths))
        move = Move(
            command,
            head,
            back,
            (on_disk, back.oid),
            tuple(sorted(paths)),
            branch_tip=tip,
            ends_git=paused.in_git,
            rerun=f"stacktool {command} --abort",
        )
        apply_move(context, move)
    return f"{given_up} That puts back {listed(sorted(paths))}." if paths else given_up
