"""Apply: moving the branch and its files together, so that a kill loses nothing."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from stacktool.context import Context
from stacktool.errors import ConfigError, RefusedError, StacktoolError
from stacktool.git import checkout, trees, worktrees
from stacktool.git.clone import Clone, Head, head_moved
from stacktool.state.files import read_state, write_state
from stacktool.state.journal import Journal, JournalEntry
from stacktool.state.lock import clone_lock
from stacktool.state.paused import PULL_FILE, paused_command

MOVE_VERSION = 1


@contextmanager
def editing(context: Context, command: str, dry_run: bool) -> Iterator[JournalEntry | None]:
    """Holds the lock on a clone that is fit to edit. Gives the move that it had to finish first."""
    clone = context.clone
    with clone_lock(context, command, dry_run, while_paused=True):
        worktrees.check_at_rest(clone)
        worktrees.check_only_here(clone, clone.head())
        finished = _finish_interrupted(context, dry_run)
        if finished and finished.command == "pull":
            (clone.git_dir / PULL_FILE).unlink(missing_ok=True)
        paused = paused_command(clone)
        if paused and (paused, command) != ("pull", "pull"):
            raise waits_for_edits(paused)
        yield finished


def waits_for_edits(command: str) -> RefusedError:
    return RefusedError(
        f"A {command} is waiting for your edits.",
        f"Finish it with `stacktool {command} --continue`, "
        f"or give it up with `stacktool {command} --abort`.",
    )


def move_branch(
    context: Context,
    head: Head,
    new: str,
    command: str,
    *,
    with_files: bool,
    undoes: str | None = None,
) -> None:
    """Without `with_files`, the index and the working tree stay just as they are."""
    clone = context.clone
    if clone.head() != head:
        raise head_moved(head)
    if with_files:
        checkout.switch_tree(clone, head.oid, new, rehearsal=True)
    entry = JournalEntry(command, int(context.clock.now()), head.ref, head.oid, new, undoes=undoes)
    write_state(_path(clone), {"version": MOVE_VERSION, "entry": entry, "files": with_files})
    try:
        if with_files:
            checkout.switch_tree(clone, head.oid, new)
        if new != head.oid:
            clone.move_head(head, new, f"stacktool {command}")
    except StacktoolError:
        # Files that cannot be put back stay on record, for the next command to finish with.
        with suppress(StacktoolError):
            if with_files and clone.head() == head:
                _stage_written_files(clone, head.oid, new)
                checkout.switch_tree(clone, new, head.oid)
            _path(clone).unlink()
        raise
    Journal(context).record(entry)
    _path(clone).unlink()


def _finish_interrupted(context: Context, dry_run: bool) -> JournalEntry | None:
    clone = context.clone
    match read_state(_path(clone)):
        case {"version": int(version)} if version > MOVE_VERSION:
            raise ConfigError(f"{_path(clone)} was written by a newer stacktool.", "Upgrade.")
        case {"entry": [str(), int(), str(ref), str(old), str(new), *_] as fields, **rest}:
            entry, with_files = (
                JournalEntry(*fields[: len(JournalEntry._fields)]),
                bool(rest.get("files")),
            )
        case _:
            return None
    if dry_run:
        raise RefusedError(
            f"`stacktool {entry.command}` was interrupted.",
            "Run it again without --dry-run, and it will finish.",
        )
    head = clone.head()
    if head == Head(old, ref) and with_files and _stage_written_files(clone, old, new):
        checkout.switch_tree(clone, old, new)
        clone.move_head(head, new, f"stacktool {entry.command}")
        head = Head(new, ref)
    is_done = head == Head(new, ref)
    if is_done:
        if entry not in (journal := Journal(context)).entries:
            journal.record(entry)
        context.progress.relay(f"Finished the {entry.command} that was interrupted.")
    _path(clone).unlink()
    return entry if is_done else None


def _stage_written_files(clone: Clone, old: str, new: str) -> bool:
    """git writes the index last, so it may not know of them. Returns whether there were any."""
    changes = trees.changed_files(clone, old, new)
    on_disk = checkout.as_on_disk(clone, [change.path for change in changes], stages=False)
    written = [change.path for change in changes if on_disk[change.path] == change.new]
    # git removes a file before it writes it anew.
    missing = [c.path for c in changes if c.old and c.new and on_disk[c.path] is None]
    if written:
        checkout.as_on_disk(clone, written, stages=True)
    if missing:
        checkout.discard(clone, new, missing)
    return bool(written or missing)


def _path(clone: Clone) -> Path:
    """Each worktree has its own."""
    return clone.git_dir / "stacktool-move.json"
