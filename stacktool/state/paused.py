"""What is paused in a worktree: a command of ours, or git's own rebase, cherry-pick or merge."""

from typing import NamedTuple

from stacktool.errors import RefusedError
from stacktool.git import worktrees
from stacktool.git.clone import Clone
from stacktool.state.files import read_state

PULL_FILE = "stacktool-pull.json"
REVERT_FILE = "stacktool-edit.json"


class Unfinished(NamedTuple):
    """An operation that must end before another may use HEAD, in words for the user."""

    message: str
    next_command: str
    hint: str


def find_unfinished(clone: Clone) -> Unfinished | None:
    if clone.worktree is None:
        return None
    if command := paused_command(clone):
        return _waiting(f"A {command} is waiting for your edits.", f"stacktool {command}")
    if command := worktrees.git_in_progress(clone):
        return _waiting(f"A `git {command}` is in progress.", f"git {command}")
    return None


def refuse_if_unfinished(clone: Clone) -> None:
    if found := find_unfinished(clone):
        raise RefusedError(found.message, found.hint)


def _waiting(message: str, command: str) -> Unfinished:
    hint = f"Finish it with `{command} --continue`, or give it up with `{command} --abort`."
    return Unfinished(message, f"{command} --continue", hint)


def paused_command(clone: Clone) -> str | None:
    if command := read_state(clone.git_dir / REVERT_FILE).get("command"):
        return str(command)
    return "pull" if read_state(clone.git_dir / PULL_FILE) else None
