"""`--edit`, `--continue` and `--abort`: a commit that waits in the working tree for a person."""

import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from stacktool.changes.history.revert_diffs import measure_revert
from stacktool.context import Context
from stacktool.errors import ConfigError, ConflictError, RefusedError, UsageError
from stacktool.git import checkout, objects, trees, worktrees
from stacktool.git.clone import Clone
from stacktool.git.runner import encode
from stacktool.git.writer import CommitWriter
from stacktool.model.reverts.note import RevertNote
from stacktool.model.words import listed
from stacktool.revert.committing import move_head, write_commit
from stacktool.revert.outcome import RevertOutcome, RevertRow, on_head, preview, submit_command
from stacktool.state.files import read_state, refuse_if_damaged, write_state
from stacktool.state.lock import clone_lock
from stacktool.state.paused import REVERT_FILE

EDIT_VERSION = 1

_MARKER = re.compile(rb"^(?:<{7}|>{7}) ", re.MULTILINE)
_THROWAWAY_LABEL = re.compile(rb"^(<{7,}|>{7,}) [0-9a-f]{40,64}", re.MULTILINE)


@dataclass(frozen=True)
class Pending:
    command: str
    head: str
    parent: str  # above `head` where dependents are reverted first
    tree: str  # as proposed
    author: str | None
    conflicts: tuple[str, ...]
    message: str  # if it is left as proposed
    edited_message: str
    partial_message: str  # if the edit leaves some of the change standing
    own_work: tuple[str, ...] = ()  # uncommitted before, and no part of this


def check_ready(clone: Clone) -> None:
    """Before anything new goes on HEAD."""
    checkout.check_idle(clone)
    if pending := _load(clone):
        raise RefusedError(
            f"A {pending.command} is waiting for your edits.",
            _ways_out(pending.command),
        )


def begin(context: Context, pending: Pending) -> None:
    """Raises the conflicts, if any, once they are in the working tree."""
    clone, command = context.clone, pending.command
    if clone.worktree is None:
        raise UsageError("--edit needs a working tree.", "Run it in a clone that is not bare.")
    tree = _with_plain_labels(clone, pending)
    checkout.switch_tree(clone, pending.head, tree, rehearsal=True)
    own_work = tuple(sorted(checkout.uncommitted_paths(clone, pending.head)))
    state = asdict(replace(pending, tree=tree, own_work=own_work))
    write_state(_path(clone), {"version": EDIT_VERSION, **state})
    checkout.switch_tree(clone, pending.head, tree)
    if pending.conflicts:
        raise ConflictError(
            " ".join(_about_conflicts(clone, pending)),
            f"Settle them, then run `stacktool {command} --continue`. "
            f"To give up, run `stacktool {command} --abort`.",
        )


def finish(context: Context, command: str, *, dry_run: bool) -> RevertOutcome:
    clone = context.clone
    with clone_lock(context, command, dry_run, while_paused=True):
        pending, head = _require(clone, command), clone.head()
        if head.oid != pending.head:
            raise RefusedError(
                f"HEAD has moved since this {command} began.",
                f"Go back to {pending.head[:10]}, or forget it with `stacktool {command} --abort`.",
            )
        worktrees.check_only_here(clone, head)
        parent = objects.read_commit(clone, pending.parent)
        files = checkout.as_on_disk(clone, _paths(clone, pending), stages=False)
        today = objects.read_commit(clone, head.oid).tree
        tree = trees.with_files(clone, today, files)
        _check_settled(clone, pending, tree)
        if tree == parent.tree:
            raise RefusedError(
                f"Your edits leave nothing of the {command}.",
                f"Edit further, or give it up with `stacktool {command} --abort`.",
            )
        writer = CommitWriter(clone, rehearsal=dry_run)
        commit = write_commit(
            writer, tree, parent.oid, _message(clone, pending, tree), pending.author
        )
        if not dry_run:
            checkout.as_on_disk(clone, files, stages=True)
            move_head(context, head, commit.oid, command)
            _path(clone).unlink()
    shown = preview(clone, parent.tree, commit) if dry_run else None
    made = RevertRow(
        on_head(commit, exists=not dry_run),
        "committed",
        RevertNote.of(commit.message),
        preview=shown,
    )
    return RevertOutcome((made,), next_command=submit_command(made.note))


def abort(context: Context, command: str, *, dry_run: bool) -> RevertOutcome:
    clone = context.clone
    with clone_lock(context, command, dry_run, while_paused=True):
        pending = _require(clone, command)
        # Edits to other files may be anything at all, so they stay.
        is_in_place = clone.head().oid == pending.head
        paths = [
            c.path for c in trees.changed_files(clone, pending.head, pending.tree) if is_in_place
        ]
        if not dry_run:
            checkout.discard(clone, pending.head, paths)
            _path(clone).unlink()
    files = f" That puts back {listed(paths)}." if paths else ""
    return RevertOutcome(notes=(f"The {command} is given up.{files}",))


def _about_conflicts(clone: Clone, pending: Pending) -> Iterator[str]:
    command, conflicts = pending.command, pending.conflicts
    yield f"The {command} is in your working tree, with conflicts in {listed(conflicts, 20)}."
    if unmarked := _untouched_conflicts(clone, pending, pending.tree):
        yield f"There are no markers in {listed(unmarked, 20)}, which is left as it is today."
    if any(note.scope and note.scope.guards for note in RevertNote.all_in(pending.message)):
        yield "What is in conflict has no guard: write that one by hand."


def _untouched_conflicts(clone: Clone, pending: Pending, tree: str) -> list[str]:
    """A binary file, or one that only one side has, takes no markers and is easily missed."""
    changed = {change.path for change in trees.changed_files(clone, pending.parent, tree)}
    return [path for path in pending.conflicts if path not in changed]


def _ways_out(command: str) -> str:
    return (
        f"Finish it with `stacktool {command} --continue`, "
        f"or give it up with `stacktool {command} --abort`."
    )


def _paths(clone: Clone, pending: Pending) -> set[str]:
    proposed = {change.path for change in trees.changed_files(clone, pending.head, pending.tree)}
    since = checkout.uncommitted_paths(clone, pending.head) - set(pending.own_work)
    return proposed | since


def _message(clone: Clone, pending: Pending, tree: str) -> str:
    if tree == pending.tree and not pending.conflicts:
        return pending.message
    notes = RevertNote.all_in(pending.message)
    if pending.partial_message == pending.edited_message or not notes:
        return pending.edited_message
    if _untouched_conflicts(clone, pending, tree):
        return pending.partial_message
    parent = objects.read_commit(clone, pending.parent)
    (trial,) = objects.scratch_commits(clone, parent.tree, tree)
    extent = measure_revert(clone, notes[-1].commit, trial)
    # With no conflict to excuse it, a hunk that went neither way was kept in some other form.
    leaves_some = extent.standing or (extent.undone < extent.hunks and not pending.conflicts)
    return pending.partial_message if leaves_some else pending.edited_message


def _check_settled(clone: Clone, pending: Pending, tree: str) -> None:
    def markers(where: str) -> list[int]:
        files = trees.files_in(clone, where, pending.conflicts)
        blobs = dict(
            zip(files, objects.read_blobs(clone, [f.oid for f in files.values()]), strict=True)
        )
        return [len(_MARKER.findall(blobs.get(path) or b"")) for path in pending.conflicts]

    counts = zip(pending.conflicts, markers(tree), markers(pending.parent), strict=True)
    if unsettled := [path for path, now, before in counts if now > before]:
        raise ConflictError(
            f"There are still conflict markers in {listed(unsettled, 20)}.",
            f"Settle them, then run `stacktool {pending.command} --continue` again.",
        )


def _with_plain_labels(clone: Clone, pending: Pending) -> str:
    def label(found: re.Match[bytes]) -> bytes:
        return found[1] + encode(
            " today" if found[1][:1] == b"<" else f" after the {pending.command}"
        )

    files = trees.files_in(clone, pending.tree, pending.conflicts)
    blobs = objects.read_blobs(clone, [file.oid for file in files.values()])
    contents = {
        path: (file.mode, _THROWAWAY_LABEL.sub(label, blob))
        for (path, file), blob in zip(files.items(), blobs, strict=True)
        if blob is not None
    }
    return trees.with_files(clone, pending.tree, trees.stored(clone, contents))


def _path(clone: Clone) -> Path:
    """Each worktree has its own."""
    return clone.git_dir / REVERT_FILE


def _load(clone: Clone) -> Pending | None:
    state = read_state(_path(clone))
    if isinstance(version := state.pop("version", None), int) and version > EDIT_VERSION:
        raise ConfigError(f"{_path(clone)} was written by a newer stacktool.", "Upgrade.")
    try:
        state |= {key: tuple(map(str, state[key])) for key in ("conflicts", "own_work")}
        return Pending(**state)
    except (KeyError, TypeError):
        return None


def _require(clone: Clone, command: str) -> Pending:
    pending = _load(clone)
    if pending is None:
        refuse_if_damaged(_path(clone))
        raise UsageError(
            f"No {command} is waiting for edits.",
            f"Start one with `stacktool {command} TARGET --edit`.",
        )
    if pending.command != command:
        raise UsageError(
            f"It is a {pending.command} that is waiting for edits.",
            _ways_out(pending.command),
        )
    return pending
