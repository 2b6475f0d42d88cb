"""Handing commits over to `git rebase`, and finding where it left them."""

import shlex
import tempfile
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path

from stacktool.errors import GitError
from stacktool.git import worktrees
from stacktool.git.clone import Clone, as_lines
from stacktool.git.pinned import PICK_STRATEGY
from stacktool.model.commits.cleanup import Cleanup, comment_mark
from stacktool.model.commits.commit import Commit

_SETTINGS = [
    "commit.cleanup=verbatim",
    "rebase.missingCommitsCheck=ignore",
    "rebase.rebaseMerges=false",
    "rebase.updateRefs=false",
    "submodule.recurse=false",
]
_OPTIONS = ["--interactive", "--empty=drop", "--no-autosquash", "--no-autostash", "--no-fork-point"]
# Amends only a HEAD that has this commit's author, date and words, but not all its bytes.
_RESTORE_MESSAGE = (
    "m() {{ git show -s --no-show-signature --format='%an %ae %at%n%n%B' $1; }}; "
    'test "$(m HEAD)" = "$(m {oid})" || '
    'test "$(m HEAD | git stripspace -s)" != "$(m {oid} | git stripspace -s)" || '
    "git -c core.hooksPath=/dev/null commit -q --amend --allow-empty --cleanup=verbatim -C {oid}"
)


def start(clone: Clone, onto: str, picks: Sequence[Commit]) -> bool:
    """Rebuild the current branch as `onto` and the picks. Returns whether git has finished."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        todo = Path(folder, "todo")
        todo.write_bytes(as_lines(line for pick in picks for line in _steps(clone, pick)))
        ran = clone.runner.attempt(
            *(word for setting in _SETTINGS for word in ("-c", setting)),
            *("rebase", *_OPTIONS, PICK_STRATEGY, "--onto", onto, picks[0].parents[0]),
            env={"GIT_SEQUENCE_EDITOR": f"cp {shlex.quote(str(todo))}"},
        )
    if not ran.ok and not worktrees.is_rebasing(clone):
        raise GitError(
            f"git could not start a rebase:\n{ran.stderr}",
            "Put that right, then run the same command again.",
        )
    return ran.ok


def _steps(clone: Clone, pick: Commit) -> Iterator[str]:
    """After a conflict, `git rebase --continue` cuts what it takes for comments from a message."""
    yield f"pick {pick.oid} {pick.message.title}"
    text = pick.message.text
    if Cleanup("strip", comment_mark(clone.settings, text)).tidy(text, "") != text:
        yield f"exec {_RESTORE_MESSAGE.format(oid=pick.oid)}"


def result_of(clone: Clone, ref: str, old: str) -> str | None:
    """Where the last finished rebase of `old` put the branch, going by its reflog."""
    options = ["--walk-reflogs", "--format=%H %gs", "--no-show-signature", "--max-count=2000"]
    listing = clone.runner.attempt("log", *options, ref, "--").text
    moves = [line.partition(" ")[::2] for line in listing.split("\n")]
    for (new, reason), (before, _) in pairwise(moves):
        if before == old and "(finish)" in reason:
            return new
    return None
