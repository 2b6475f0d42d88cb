"""What git is in the middle of, here and in the clone's other worktrees."""

from collections.abc import Iterator
from pathlib import Path

from stacktool.errors import RefusedError
from stacktool.git.clone import Clone, Head

_BRANCH_IN_USE = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def git_in_progress(clone: Clone) -> str | None:
    """The git command that waits for its `--continue` here."""
    if (clone.git_dir / "rebase-apply/applying").exists():
        return "am"
    if any((clone.git_dir / name).is_dir() for name in ("rebase-merge", "rebase-apply")):
        return "rebase"
    if (clone.git_dir / "MERGE_HEAD").exists():
        return "merge"
    for ref, command in (("CHERRY_PICK_HEAD", "cherry-pick"), ("REVERT_HEAD", "revert")):
        if has_root_ref(clone, ref):
            return command
    if (todo := clone.git_dir / "sequencer/todo").is_file():
        return "revert" if todo.read_bytes().startswith(b"revert") else "cherry-pick"
    return None


def rebase_stopped_on_request(clone: Clone) -> bool:
    """At an `edit`, `break` or `exec` of `git rebase -i`, where HEAD is a finished commit."""
    folder = clone.git_dir / "rebase-merge"
    steps = (folder / "done").read_bytes().splitlines() if (folder / "done").is_file() else []
    verb = steps[-1].partition(b" ")[0] if steps else b""
    if verb in (b"edit", b"e"):
        return (folder / "amend").exists()  # Or else the commit itself was in conflict.
    return verb in (b"break", b"b", b"exec", b"x")


def has_root_ref(clone: Clone, ref: str) -> bool:
    if (clone.common_dir / "reftable").is_dir():
        return clone.runner.attempt("show-ref", "--exists", ref).ok
    return (clone.git_dir / ref).exists()


def check_only_here(clone: Clone, head: Head) -> None:
    """Another worktree on this branch would find its files at odds with its HEAD."""
    if head.branch and (path := other_worktree_on(clone, head.ref)):
        raise RefusedError(
            f"{head.branch} is also checked out in {path}, so it was not moved.",
            "Run `git switch --detach` in one of the two, then run the same command again.",
        )


def other_worktree_on(clone: Clone, ref: str) -> Path | None:
    """Where else the branch is checked out, or is being rebased or bisected."""
    if not (clone.common_dir / "worktrees").is_dir():
        return None
    # For a submodule, git names the git directory in place of the first worktree.
    here = {place.resolve() for place in (clone.worktree, clone.git_dir) if place}
    for path, branch in _checkouts(clone):
        if branch == ref and path.exists() and path.resolve() not in here:
            return path
    for folder in {clone.common_dir, *clone.common_dir.glob("worktrees/*")} - {clone.git_dir}:
        names = (folder / name for name in _BRANCH_IN_USE)
        held = {path.read_text(errors="replace").strip() for path in names if path.is_file()}
        if held & {ref, ref.removeprefix("refs/heads/")}:
            link = folder / "gitdir"
            # Under `worktree.useRelativePaths` the link starts from its own folder.
            place = (folder / link.read_text().strip() if link.exists() else folder).resolve()
            return place.parent if place.name == ".git" else place
    return None


def branches_holding(clone: Clone, oid: str) -> dict[str, str]:
    """The local branches that contain a commit, each with its worktree if it has one."""
    fields = "--format=%(refname:strip=2) %(worktreepath)"
    listing = clone.runner.run("for-each-ref", fields, f"--contains={oid}", "refs/heads/").text
    rows = (line.partition(" ") for line in listing.split("\n") if line)
    return {branch: path for branch, _, path in rows}


def _checkouts(clone: Clone) -> Iterator[tuple[Path, str]]:
    path = Path()
    for line in clone.runner.run("worktree", "list", "--porcelain").text.split("\n"):
        key, _, value = line.partition(" ")
        if key == "worktree":
            path = Path(value)
        elif key == "branch":
            yield path, value
