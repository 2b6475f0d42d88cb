"""The one file in which a worktree keeps its unfinished operation.

It holds a command that waits for `--continue`, a checkout that is under way, or both: then the
command waits once the checkout is done.
"""

from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from stacktool.errors import ConfigError, RefusedError
from stacktool.git import sequencer, worktrees
from stacktool.git.clone import Clone, Head
from stacktool.model import decoding
from stacktool.state import paused_migration
from stacktool.state.files import read_state, refuse_if_newer, write_state
from stacktool.state.journal import JournalEntry

OPERATION_VERSION = 1

T = TypeVar("T")


@dataclass(frozen=True)
class Move:
    """A change of HEAD, and perhaps of its files, that can be made again after a kill."""

    command: str
    old: Head
    new: Head
    trees: tuple[str, str] | None = None  # the files before and after
    # Files whose uncommitted state is meant to go. The first tree has them as they are on disk.
    overwrites: tuple[str, ...] = ()
    unmerged: tuple[str, ...] = ()  # to mark as in conflict afterwards
    sides: tuple[str, ...] = ()  # of that conflict: base, ours and theirs
    branch_tip: str | None = None  # of a branch that HEAD attaches to; None if it is new
    upstream: str | None = None  # the remote whose branch a new one tracks
    ends_git: bool = False  # whether git's rebase or cherry-pick is over afterwards
    entries: tuple[JournalEntry, ...] = ()
    rerun: str | None = None  # the command to finish it with, if not `COMMAND --continue`


@dataclass(frozen=True)
class Paused:
    """A command that waits for `--continue` or `--abort`."""

    command: str
    head: Head  # where it began, and where `--abort` returns to
    at: str  # the commit that HEAD is on meanwhile, unless git has moved it
    paths: tuple[str, ...] = ()  # the files that it wrote for the user to edit
    in_git: bool = False  # whether git's rebase or cherry-pick has started, and holds the conflict
    details: dict[str, Any] = field(default_factory=dict)  # what the command needs to go on


@dataclass(frozen=True)
class OperationState:
    """The contents of the file."""

    paused: Paused | None = None
    move: Move | None = None


class Unfinished(NamedTuple):
    """An operation that must end before another may use HEAD, in words for the user."""

    message: str
    next_command: str
    hint: str


def find_unfinished(clone: Clone) -> Unfinished | None:
    """Ours or git's. It starts no process when there is none."""
    if clone.worktree is None:
        return None
    fields = _read(clone)[1]
    match fields.get("move"), fields.get("paused"):
        case {"command": str(command), "trees": [_, _], **move}, _:
            rerun = str(move.get("rerun") or f"stacktool {command} --continue")
            return Unfinished(
                f"`stacktool {command}` was interrupted while it was writing files.",
                rerun,
                f"Finish it with `{rerun}`, before you commit or stash anything.",
            )
        case _, {"command": str(command), **paused}:
            if not paused.get("in_git") or sequencer.is_ours(clone, command):
                return _waiting(f"A {command} is waiting for your edits.", f"stacktool {command}")
    if in_git := worktrees.git_in_progress(clone):
        return _waiting(f"A `git {in_git}` is in progress.", f"git {in_git}")
    return None


def refuse_if_unfinished(clone: Clone, *, allows_edit_stop: bool = False) -> None:
    """`allows_edit_stop` lets it pass where the user's own `git rebase -i` was told to stop."""
    if (found := find_unfinished(clone)) is None:
        return
    is_gits = found.next_command == "git rebase --continue"
    if not (allows_edit_stop and is_gits and worktrees.rebase_stopped_on_request(clone)):
        raise RefusedError(found.message, found.hint)


def _waiting(message: str, command: str) -> Unfinished:
    hint = f"Finish it with `{command} --continue`, or give it up with `{command} --abort`."
    return Unfinished(message, f"{command} --continue", hint)


def load_operation(clone: Clone) -> OperationState:
    """A file that makes no sense is refused, since it may describe half-written files."""
    path, fields = _read(clone)
    return (
        decode_state(clone, fields, OperationState) if fields or path.exists() else OperationState()
    )


def decode_state(clone: Clone, fields: dict[str, Any], kind: type[T]) -> T:
    """The file, or the `details` in it, as a dataclass."""
    if fields:
        with suppress(ValueError):
            return decoding.decoded(kind, fields)
    raise ConfigError(
        f"{_read(clone)[0]} is damaged.",
        "Delete it. Your branch and files stay as they are; see `git status`.",
    )


def save_operation(clone: Clone, operation: OperationState) -> None:
    """An empty one removes the file."""
    path = _path(clone)
    earlier = [] if path.exists() else paused_migration.files_read(clone)
    if operation == OperationState():
        path.unlink(missing_ok=True)
    else:
        write_state(path, {"version": OPERATION_VERSION, **asdict(operation)})
    for each in earlier:
        each.unlink(missing_ok=True)


def _read(clone: Clone) -> tuple[Path, dict[str, Any]]:
    path = _path(clone)
    if not path.exists() and (earlier := paused_migration.files_read(clone)):
        return earlier[0], paused_migration.migrated(clone, earlier[0])
    fields = read_state(path)
    refuse_if_newer(path, fields, OPERATION_VERSION)
    return path, fields


def _path(clone: Clone) -> Path:
    return clone.git_dir / "stacktool-operation.json"
