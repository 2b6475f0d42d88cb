"""Bringing a new tree into the index and the working tree, around uncommitted work.

Functions that change the index take a clone from `index.locked` or `index.scratch`.
"""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from stacktool.errors import GitError, RefusedError
from stacktool.git import index, trees
from stacktool.git.clone import Clone
from stacktool.git.conflict_markers import sides_of
from stacktool.git.runner import Runner, decode, encode
from stacktool.model.reverts.pieces import File, FileChange
from stacktool.model.words import listed

# git says these only once it has checked every file, and has begun to write.
_FAILED_WRITE = re.compile(
    r"^(?:error|fatal): (?:unable to (?:write|create) (?:file|symlink|new index)"
    r"|cannot create directory|sha1 file .* write error|(?>.*? smudge filter ).* failed)",
    re.MULTILINE | re.IGNORECASE,
)
_FIX_AND_RERUN = "Fix what git reports, then run the same command again."
_READ_TREE = ["read-tree", "-m", "-u", "--no-recurse-submodules"]
_BLOCK_BYTES = 4096
_REPOSITORY_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"}


class HalfWrittenError(RefusedError):
    """A checkout failed part of the way, and the files could not be put back."""


def uncommitted_paths(clone: Clone, tree: str) -> set[str]:
    """Tracked files that differ from the tree, staged or not."""
    with index.scratch(clone) as scratch:
        return _unstaged(scratch) | staged_unlike(scratch, tree)


def _unstaged(clone: Clone) -> set[str]:
    refreshed = clone.runner.attempt("update-index", "-q", "--unmerged", "--refresh")
    if _FAILED_WRITE.search(refreshed.stderr):  # Files that were only touched would count.
        raise GitError(f"git cannot write its index:\n{refreshed.stderr}", _FIX_AND_RERUN)
    return _names(clone, "diff-files", "--ignore-submodules=all")


def staged_unlike(clone: Clone, tree: str) -> set[str]:
    return _names(clone, "diff-index", "--cached", "--ignore-submodules=none", tree, "--")


def _names(clone: Clone, command: str, *arguments: str) -> set[str]:
    listing = clone.runner.run(command, "-z", "--name-only", "--no-renames", *arguments).stdout
    return set(decode(listing).split("\0")[:-1])


def check_switch(clone: Clone, old: str, new: str) -> list[FileChange]:
    """Refuse if going from one tree to the other would lose work. Returns what it would write."""
    changes = trees.changed_files(clone, old, new)
    unstaged = _unstaged(clone)
    dirty, unlike_new = (unstaged | staged_unlike(clone, tree) for tree in (old, new))
    removed = {change.path for change in changes if change.new is None}
    due = [change for change in changes if change.path in unlike_new]
    tracked = [change.path for change in due if change.path in dirty]
    rest = [change for change in due if change.path not in dirty]
    # git itself would overwrite an ignored file, and delete a submodule with all that is in it.
    untracked = [change.path for change in rest if _is_blocked(clone, change, removed)]
    submodules = [change.path for change in rest if _deletes_submodule_work(clone, change)]
    if in_the_way := sorted([*tracked, *untracked, *submodules]):
        # `git stash --all` would take the ignored ones too, but with the whole build.
        ways = {
            "Commit it, or put it aside with `git stash`": tracked,
            "Move away what git does not track": untracked,
            f"Move the contents of the submodule {listed(submodules)} elsewhere": submodules,
        }
        raise RefusedError(
            f"You have uncommitted work in {listed(in_the_way)}, which this would overwrite.",
            f"{'. '.join(way for way in ways if ways[way])}, then run the same command again.",
        )
    if not (tried := clone.runner.attempt(*_READ_TREE, "--dry-run", old, new)).ok:
        raise _nothing_changed(tried.stderr)
    return due


def switch_tree(clone: Clone, old: str, new: str, due: Collection[FileChange]) -> None:
    """Write the files. `due` is what `check_switch` returned."""
    switched = clone.runner.attempt(*_READ_TREE, old, new)
    if switched.ok:
        return
    if _FAILED_WRITE.search(switched.stderr) and _put_back(clone, due):
        raise _nothing_changed(switched.stderr)
    raise HalfWrittenError(
        f"git stopped part of the way through updating the working tree:\n{switched.stderr}",
        _FIX_AND_RERUN,
    )


def _nothing_changed(complaint: str) -> RefusedError:
    message = f"git cannot update the working tree, so nothing was changed:\n{complaint}"
    return RefusedError(message, _FIX_AND_RERUN)


def _put_back(clone: Clone, changes: Collection[FileChange]) -> bool:
    """On a full disk git leaves files cut short, which would pass for the user's own edits.

    The index still has them as they were, and they held no uncommitted work.
    """

    def remove(paths: Iterable[str]) -> None:
        for path in paths:
            if _is_file(clone, path):
                with suppress(OSError):
                    (clone.runner.directory / path).unlink()

    remove(change.path for change in changes if change.old is None)
    altered = _names(clone, "diff-files", "--ignore-submodules=all")
    paths = altered & {change.path for change in changes if change.old}
    options = ["--force", "-z", "--stdin"]
    restored = clone.runner.attempt("checkout-index", *options, stdin=_nul_ended(paths))
    remove(path for path in paths if f"unable to write file {path}" in restored.stderr)
    return restored.ok


def stage(clone: Clone, paths: Collection[str]) -> dict[str, File | None]:
    """Stage these files as they are on disk, and return them.

    A submodule, or a file that a sparse checkout leaves out, counts as it is staged.
    """
    staged, sparse = index.entries(clone)
    kept = sparse | {path for path, file in staged.items() if file.is_submodule}
    present = {path for path in paths if _is_file(clone, path)}
    gone = {path for path in paths if path in staged} - present - kept
    for options, named in (["--force-remove"], gone), (["--add", "--replace"], present - sparse):
        if named:
            clone.runner.run("update-index", *options, "-z", "--stdin", stdin=_nul_ended(named))
    staged, _ = index.entries(clone)
    return {path: staged.get(path) for path in paths}


def files_on_disk(clone: Clone, paths: Collection[str]) -> dict[str, File | None]:
    """These files as `git add` would store them."""
    with index.scratch(clone) as scratch:
        return stage(scratch, paths)


def stage_partial_checkout(clone: Clone, old: str, new: str, also: Collection[str]) -> str:
    """Stage what an interrupted checkout has written, since git writes the index last.

    Returns the tree to go on from. Refuses if someone has edited one of the files since.
    """
    paths = {*trees.paths_between(clone, old, new), *also}
    versions = [trees.files_in(clone, tree, paths) for tree in (old, new)]
    was_staged, _ = index.entries(clone)
    on_disk = stage(clone, paths)

    def is_known(path: str, file: File | None) -> bool:
        return not file or any(path in each and each[path].oid == file.oid for each in versions)

    def is_edited(path: str, file: File) -> bool:
        if path not in also and not is_known(path, was_staged.get(path)):
            return True
        expected = (each[path] for each in versions if path in each)
        return not (is_known(path, file) or _is_gits_writing(clone, path, expected))

    if edited := sorted(path for path, file in on_disk.items() if file and is_edited(path, file)):
        raise RefusedError(
            f"An interrupted checkout must still write {listed(edited, 20)}, "
            "which you have edited since.",
            "Rename your version, so that it is out of the way. Then run the same command again.",
        )
    return trees.with_files(clone, old, on_disk)


def _is_gits_writing(clone: Clone, path: str, versions: Iterable[File]) -> bool:
    """Whether the file is one of these versions: cut short, or with git's own conflict markers."""
    place = clone.runner.directory / path
    if place.is_symlink() or not place.is_file():
        return False
    if not (found := place.read_bytes()):
        return True
    # A write stops after a whole block. A person who deletes the last lines leaves whole lines.
    may_be_cut = len(found) % _BLOCK_BYTES == 0 or not found.endswith(b"\n")
    for version in (each for each in versions if each.is_regular):
        whole = clone.runner.attempt("cat-file", "--filters", f"--path={path}", version.oid).stdout
        if (may_be_cut and whole.startswith(found)) or sides_of(whole) == sides_of(found):
            return True
    return False


def _is_file(clone: Clone, path: str) -> bool:
    """A file or a link, that is not reached through a link."""
    top = clone.runner.directory
    place, folders = top / path, (top / folder for folder in Path(path).parents[:-1])
    return (place.is_symlink() or place.is_file()) and not any(f.is_symlink() for f in folders)


def _is_blocked(clone: Clone, change: FileChange, removed: Collection[str]) -> bool:
    """Whether a file that git does not track stands where a new one goes, above it or below."""
    if change.old or not change.new:
        return False
    top = clone.runner.directory
    place = top / change.path
    near = [place, *(top / folder for folder in Path(change.path).parents[:-1])]
    if not change.new.is_submodule:  # git leaves a folder as it is, if a submodule goes there.
        near += _below(place)
    paths = (each.relative_to(top).as_posix() for each in near)
    return any(path not in removed and _is_file(clone, path) for path in paths)


def _deletes_submodule_work(clone: Clone, change: FileChange) -> bool:
    """Whether a file or link replaces a submodule that holds anything found nowhere else."""
    if not (change.old and change.old.is_submodule and change.new) or change.new.is_submodule:
        return False
    place = clone.runner.directory / change.path
    if place.is_symlink() or not place.is_dir():
        return _is_file(clone, change.path)
    if not (place / ".git").exists():
        return any(place.iterdir())
    env = {k: v for k, v in clone.runner.env.items() if k not in _REPOSITORY_VARIABLES}
    options = ["--porcelain", "--ignored", "--untracked-files=all", "--ignore-submodules=none"]
    for link in place.rglob(".git"):
        status = Runner(link.parent, env).attempt("status", *options)
        if link.is_dir() or status.stdout or not status.ok:  # A folder holds its commits too.
            return True
    return False


def _below(place: Path) -> Iterator[Path]:
    if place.is_dir() and not place.is_symlink():
        yield from place.rglob("*")


def _nul_ended(paths: Collection[str]) -> bytes:
    return encode("".join(f"{path}\0" for path in sorted(paths)))
