"""What git is in the middle of, here and in the clone's other worktrees."""

from collections.abc import Iterator
from pathlib import Path

from stacktool.errors import RefusedError, UsageError
from stacktool.git import checkout
from stacktool.git.clone import Clone, Head
from stacktool.git.runner import decode


def is_rebasing(clone: Clone) -> bool:
    return any((clone.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply"))


def git_in_progress(clone: Clone) -> str | None:
    """The git command that waits for its `--continue` here."""
    if (clone.git_dir / "rebase-apply/applying").exists():
        return "am"
    if is_rebasing(clone):
        return "rebase"
    if (clone.git_dir / "MERGE_HEAD").exists():
        return "merge"
    for ref, command in (("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")):
        if _has_root_ref(clone, ref):
            return command
    if (todo := clone.git_dir / "sequencer/todo").is_file():
        return "revert" if todo.read_bytes().startswith(b"revert") else "cherry-pick"
    return None


def _has_root_ref(clone: Clone, ref: str) -> bool:
    if (clone.common_dir / "reftable").is_dir():
        return clone.runner.attempt("show-ref", "--exists", ref).ok
    return (clone.git_dir / ref).exists()


def check_at_rest(clone: Clone) -> None:
    if clone.worktree is None:
        raise UsageError("This clone is bare, so it has no stack to edit.", "Use a worktree.")
    if is_rebasing(clone) and not (clone.git_dir / "rebase-apply/applying").exists():
        raise RefusedError(
            "A `git rebase` is in progress.",
            "Finish it with `git rebase --continue`, or give it up with `git rebase --abort`.",
        )
    checkout.check_idle(clone)
    if (clone.git_dir / "sequencer/todo").exists():
        raise RefusedError(
            "A series of cherry-picks or reverts is in progress.",
            "`git status` tells how to finish it or give it up.",
        )


def check_only_here(clone: Clone, head: Head) -> None:
    """Another worktree on this branch would find its files at odds with its HEAD."""
    for path, ref in _checkouts(clone):
        if ref == head.ref and clone.worktree and path.resolve() != clone.worktree.resolve():
            raise RefusedError(
                f"{head.branch} is also checked out in {path}, so it was not moved.",
                "Run `git switch --detach` in one of the two, then run the same command again.",
            )


def branches_holding(clone: Clone, oid: str) -> dict[str, str]:
    """The local branches that contain a commit, each with its worktree if it has one."""
    fields = "--format=%(refname:strip=2) %(worktreepath)"
    listing = clone.runner.run("for-each-ref", fields, f"--contains={oid}", "refs/heads/").text
    rows = (line.partition(" ") for line in listing.split("\n") if line)
    return {branch: path for branch, _, path in rows}


def _checkouts(clone: Clone) -> Iterator[tuple[Path, str]]:
    if not (clone.common_dir / "worktrees").is_dir():
        return
    path = Path()
    for line in decode(clone.runner.run("worktree", "list", "--porcelain").stdout).split("\n"):
        key, _, value = line.partition(" ")
        if key == "worktree":
            path = Path(value)
        # For a submodule, git names the git directory in place of the first worktree.
        elif key == "branch" and path.exists() and path != clone.git_dir:
            yield path, value
