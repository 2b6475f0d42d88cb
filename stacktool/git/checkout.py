"""Bringing a new tree into the index and the working tree, around uncommitted work."""

import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from stacktool.errors import GitError, RefusedError
from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.git.runner import decode, encode
from stacktool.model.reverts.pieces import File, FileChange
from stacktool.model.words import listed

_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-apply/applying": "am",
}
_KEPT_AS_REFS = {"CHERRY_PICK_HEAD", "REVERT_HEAD"}
# git says these only once it has checked every file, and has begun to write.
_FAILED_WRITE = re.compile(
    r"^(?:error|fatal): (?:unable to (?:write|create) (?:file|symlink|new index)"
    r"|cannot create directory|sha1 file .* write error)",
    re.MULTILINE | re.IGNORECASE,
)
_TRY_AGAIN = "Put that right, then run the same command again."


def check_idle(clone: Clone) -> None:
    for marker, command in _UNFINISHED.items():
        if _has_marker(clone, marker):
            raise RefusedError(
                f"A `git {command}` is in progress.",
                f"Finish it with `git {command} --continue`, or give it up with --abort.",
            )


def _has_marker(clone: Clone, marker: str) -> bool:
    if marker in _KEPT_AS_REFS and clone.settings.get("extensions.refstorage", "files") != "files":
        return clone.runner.attempt("show-ref", "--exists", marker).ok
    return (clone.git_dir / marker).exists()


def uncommitted_paths(clone: Clone, tree: str) -> set[str]:
    """Tracked files that differ from the tree, staged or not."""
    refreshed = clone.runner.attempt("update-index", "-q", "--unmerged", "--refresh")
    if _FAILED_WRITE.search(refreshed.stderr):  # Files that were only touched would count.
        raise GitError(f"git cannot write its index:\n{refreshed.stderr}", _TRY_AGAIN)
    options = ["-z", "--name-only", "--no-renames"]
    staged = clone.runner.run(
        "diff-index", "--cached", *options, "--ignore-submodules=none", tree, "--"
    )
    unstaged = clone.runner.run("diff-files", *options, "--ignore-submodules=all")
    return set(filter(None, decode(staged.stdout + unstaged.stdout).split("\0")))


def switch_tree(clone: Clone, old: str, new: str, *, rehearsal: bool = False) -> None:
    """Changes nothing if that would cost anyone a byte. Safe to repeat."""
    if clone.worktree is None:
        return
    changes = trees.changed_files(clone, old, new)
    dirty, unlike_new = uncommitted_paths(clone, old), uncommitted_paths(clone, new)
    removed = {change.path for change in changes if change.new is None}
    # git itself would overwrite a file that it is told to ignore.
    in_the_way = [
        change.path
        for change in changes
        if change.path in unlike_new
        and (change.path in dirty or _is_blocked(clone, change, removed))
    ]
    if in_the_way:
        # `git stash --all` would take the ignored ones too, but with the whole build.
        ways = ["Commit it, or put it aside with `git stash`"] * bool(dirty & set(in_the_way))
        ways += ["Move away what git does not track"] * bool(set(in_the_way) - dirty)
        raise RefusedError(
            f"You have uncommitted work in {listed(in_the_way)}, which this would overwrite.",
            f"{'. '.join(ways)}, then run the same command again.",
        )
    options = ["-m", "-u", "--no-recurse-submodules", *["--dry-run"] * rehearsal]
    switched = clone.runner.attempt("read-tree", *options, old, new)
    if switched.ok:
        return
    outcome = "so nothing was changed"
    if _FAILED_WRITE.search(switched.stderr):
        touched = [change for change in changes if change.path in unlike_new]
        if not _put_back(clone, touched):
            outcome = "and some committed files are missing from it for now"
    raise RefusedError(
        f"git cannot update the working tree, {outcome}:\n{switched.stderr}",
        _TRY_AGAIN,
    )


def _put_back(clone: Clone, changes: Collection[FileChange]) -> bool:
    """On a full disk git leaves files cut short, which would pass for the user's own edits.

    The index still has them as they were, and they held no uncommitted work.
    """

    def remove(paths: Iterable[str]) -> None:
        for place in (clone.runner.directory / path for path in paths):
            if place.is_symlink() or place.is_file():
                with suppress(OSError):
                    place.unlink()

    def altered() -> set[str]:
        found = clone.runner.run("diff-files", "-z", "--name-only", "--ignore-submodules=all")
        return set(decode(found.stdout).split("\0")) & {c.path for c in changes if c.old}

    remove(change.path for change in changes if change.old is None)
    options = ["--force", "-z", "--stdin"]
    restored = clone.runner.attempt(
        "checkout-index", *options, stdin=_nul_ended(paths := altered())
    )
    if not restored.ok:
        remove(path for path in paths if f"unable to write file {path}" in restored.stderr)
    return restored.ok


def as_on_disk(clone: Clone, paths: Collection[str], *, stages: bool) -> dict[str, File | None]:
    """These files as `git add` would store them. A submodule counts as it is staged."""
    staged = _staged(clone)
    files = [path for path in paths if not (path in staged and staged[path].is_submodule)]
    options = ["--add", "--remove", "--replace", "--ignore-skip-worktree-entries", "-z", "--stdin"]
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        env = {}
        if not stages:
            index = clone.runner.env.get("GIT_INDEX_FILE") or clone.git_dir / "index"
            env = {"GIT_INDEX_FILE": str(shutil.copy2(index, folder))}
        clone.runner.run("update-index", *options, stdin=_nul_ended(sorted(files)), env=env)
        staged = _staged(clone, env)
    return {path: staged.get(path) for path in paths}


def discard(clone: Clone, tree: str, paths: Collection[str]) -> None:
    """Put these files back as the tree has them."""
    if paths:
        edited = trees.with_files(clone, tree, as_on_disk(clone, paths, stages=True))
        switch_tree(clone, edited, tree)


def _staged(clone: Clone, env: Mapping[str, str] | None = None) -> dict[str, File]:
    listing = decode(clone.runner.run("ls-files", "--stage", "-z", env=env).stdout)
    entries = (entry.partition("\t") for entry in listing.split("\0") if entry)
    return {path: File(*about.split()[:2]) for about, _, path in entries}


def _is_blocked(clone: Clone, change: FileChange, removed: Collection[str]) -> bool:
    """Whether a file that git does not track stands where a new one goes, above it or below."""
    if change.old or (change.new and change.new.is_submodule):
        return False
    top = clone.runner.directory
    place = top / change.path
    near = [place, *(top / folder for folder in Path(change.path).parents[:-1])]
    near += place.rglob("*") if place.is_dir() and not place.is_symlink() else ()
    files = (each for each in near if each.is_symlink() or each.is_file())
    return any(each.relative_to(top).as_posix() not in removed for each in files)


def _nul_ended(paths: Collection[str]) -> bytes:
    return encode("".join(f"{path}\0" for path in paths))
