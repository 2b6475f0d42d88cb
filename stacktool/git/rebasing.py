"""Handing commits over to `git rebase`, and finding where it left them."""

import shlex
import tempfile
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from stacktool.errors import GitError
from stacktool.git import worktrees
from stacktool.git.clone import Clone, as_lines
from stacktool.model.commit import Commit

_SETTINGS = [
    "commit.cleanup=verbatim",
    "rebase.missingCommitsCheck=ignore",
    "rebase.rebaseMerges=false",
    "rebase.updateRefs=false",
    "submodule.recurse=false",
]
_OPTIONS = ["--interactive", "--empty=drop", "--no-autosquash", "--no-autostash", "--no-fork-point"]


def start(clone: Clone, onto: str, picks: Sequence[Commit]) -> bool:
    """Rebuild the current branch as `onto` and the picks. Returns whether git has finished."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        todo = Path(folder, "todo")
        todo.write_bytes(as_lines(f"pick {pick.oid} {pick.message.title}" for pick in picks))
        ran = clone.runner.attempt(
            *(word for setting in _SETTINGS for word in ("-c", setting)),
            *("rebase", *_OPTIONS, "--onto", onto, picks[0].parents[0]),
            env={"GIT_SEQUENCE_EDITOR": f"cp {shlex.quote(str(todo))}"},
        )
    if not ran.ok and not worktrees.is_rebasing(clone):
        raise GitError(
            f"git could not start a rebase:\n{ran.stderr}",
            "Put that right, then run the same command again.",
        )
    return ran.ok


def result_of(clone: Clone, ref: str, old: str) -> str | None:
    """Where the last finished rebase of `old` put the branch, going by its reflog."""
    options = ["--walk-reflogs", "--format=%H %gs", "--no-show-signature", "--max-count=2000"]
    listing = clone.runner.attempt("log", *options, ref, "--").text
    moves = [line.partition(" ")[::2] for line in listing.split("\n")]
    for (new, reason), (before, _) in pairwise(moves):
        if before == old and "(finish)" in reason:
            return new
    return None
