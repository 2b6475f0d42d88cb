"""Pointing HEAD at another commit or branch. The files are `checkout.switch_tree`'s job."""

from stacktool.git.clone import Clone, Head

_IN_USE_BY = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def other_worktree_on(clone: Clone, ref: str) -> str | None:
    """Where else the branch is checked out, or is being rebased or bisected."""
    listing = clone.runner.run("worktree", "list", "--porcelain").text
    for entry in listing.split("\n\n"):
        path = entry.partition("\n")[0].removeprefix("worktree ")
        is_here = path in (str(clone.worktree), str(clone.git_dir))
        if f"branch {ref}" in entry.split("\n") and not is_here:
            return path
    for folder in {clone.common_dir, *clone.common_dir.glob("worktrees/*")} - {clone.git_dir}:
        names = (folder / name for name in _IN_USE_BY)
        held = {path.read_text(errors="replace").strip() for path in names if path.is_file()}
        if held & {ref, ref.removeprefix("refs/heads/")}:
            link = folder / "gitdir"
            # Under `worktree.useRelativePaths` the link starts from its own folder.
            place = folder / link.read_text().strip() if link.exists() else folder
            return str(place.resolve()).removesuffix("/.git")
    return None


def switch_head(clone: Clone, old: Head, new: Head) -> None:
    """In the reflog's own words, so that `git switch -` leads back."""
    reason = f"checkout: moving from {old.branch or old.oid} to {new.branch or new.oid}"
    if new.branch:
        clone.runner.run("symbolic-ref", "-m", reason, "HEAD", new.ref)
    else:
        clone.move_head(Head(old.oid, "HEAD"), new.oid, reason)


def create_branch(clone: Clone, branch: Head, upstream: str | None) -> None:
    """`upstream` is a remote that has a branch of this name."""
    clone.runner.run("update-ref", "-m", "stacktool checkout", branch.ref, branch.oid, "")
    if upstream:
        clone.runner.run("config", f"branch.{branch.branch}.remote", upstream)
        clone.runner.run("config", f"branch.{branch.branch}.merge", branch.ref)


def is_on_no_ref(clone: Clone, oid: str, *also_kept: str) -> bool:
    kept = ["--branches", "--tags", "--remotes", *also_kept]
    return bool(clone.runner.run("rev-list", "--max-count=1", oid, "--not", *kept, "--").text)
