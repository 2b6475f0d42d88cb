"""Commands that have stopped in a worktree, and wait for `--continue` or `--abort`."""

from stacktool.git.clone import Clone
from stacktool.state.files import read_state

PULL_FILE = "stacktool-pull.json"
REVERT_FILE = "stacktool-edit.json"


def paused_command(clone: Clone) -> str | None:
    if command := read_state(clone.git_dir / REVERT_FILE).get("command"):
        return str(command)
    return "pull" if read_state(clone.git_dir / PULL_FILE) else None
