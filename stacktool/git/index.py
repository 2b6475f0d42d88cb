"""git's index: what it holds, its conflicts, and a lock on it that a rerun can clear."""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from stacktool.errors import RefusedError
from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.git.runner import Runner, decode, encode
from stacktool.model.reverts.pieces import File
from stacktool.model.words import listed

_LOCK_TEXT = b"stacktool is updating the working tree. If it was killed, run it again.\n"
_COPY_PREFIX = "stacktool-index."


@contextmanager
def locked(clone: Clone) -> Iterator[Clone]:
    """Yields the clone with a copy of its index, which replaces the real one on success.

    The `index.lock` that a killed git leaves looks like that of a running one. So we take the
    lock ourselves, and sign it. The caller holds the clone's lock.
    """
    index, lock = path_of(clone), _lock_of(clone)
    remove_stale_lock(clone)
    try:
        file = lock.open("xb")
    except FileExistsError:
        raise RefusedError(
            f"Another git command has locked the index: {lock} exists.",
            "Let it finish, or if none is running, delete that file. "
            "Then run the same command again.",
        ) from None
    copy = index.with_name(f"{_COPY_PREFIX}{os.getpid()}")
    try:
        with file:
            file.write(_LOCK_TEXT)
        yield _using_copy(clone, copy)
        if copy.exists():
            copy.replace(index)
    finally:
        copy.unlink(missing_ok=True)
        lock.unlink(missing_ok=True)


def remove_stale_lock(clone: Clone) -> None:
    """Clear up after a killed `locked`. The caller holds the clone's lock, so none is running."""
    lock = _lock_of(clone)
    with suppress(FileNotFoundError), lock.open("rb") as file:
        if file.read(len(_LOCK_TEXT)) == _LOCK_TEXT:
            lock.unlink()
    for copy in lock.parent.glob(f"{_COPY_PREFIX}*"):
        copy.unlink(missing_ok=True)


@contextmanager
def scratch(clone: Clone) -> Iterator[Clone]:
    """Yields the clone with a copy of its index, which is then thrown away."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        yield _using_copy(clone, Path(folder, "index"))


def path_of(clone: Clone) -> Path:
    named = clone.runner.env.get("GIT_INDEX_FILE")
    return clone.runner.directory / named if named else clone.git_dir / "index"


def _lock_of(clone: Clone) -> Path:
    return Path(f"{path_of(clone)}.lock")


def _using_copy(clone: Clone, copy: Path) -> Clone:
    with suppress(FileNotFoundError):
        shutil.copy2(path_of(clone), copy)  # git compares its time with those of the files.
    env = {**clone.runner.env, "GIT_INDEX_FILE": str(copy)}
    return replace(clone, runner=Runner(clone.runner.directory, env))


def entries(clone: Clone) -> tuple[dict[str, File], set[str]]:
    """The staged files, and the paths among them that a sparse checkout leaves out."""
    files, sparse = {}, set()
    for entry in decode(clone.runner.run("ls-files", "--stage", "-t", "-z").stdout).split("\0")[
        :-1
    ]:
        about, _, path = entry.partition("\t")
        tag, mode, oid, _ = about.split()
        files[path] = File(mode, oid)
        if tag == "S":
            sparse.add(path)
    return files, sparse


def staged_tree(clone: Clone) -> str:
    written = clone.runner.attempt("write-tree")
    if not written.ok and (paths := unmerged_paths(clone)):
        raise RefusedError(
            f"There are unresolved conflicts in {listed(paths)}.",
            "Resolve them and `git add` the files, then run the same command again.",
        )
    return written.text if written.ok else clone.runner.run("write-tree").text


def unmerged_paths(clone: Clone) -> list[str]:
    listing = decode(clone.runner.run("ls-files", "--unmerged", "-z").stdout).split("\0")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in listing if entry))


def mark_unmerged(clone: Clone, paths: Collection[str], sides: Sequence[str]) -> None:
    """So that `git status` and merge tools see a conflict. The trees are base, ours and theirs."""
    versions = [
        (path, f"{file.mode} {file.oid} {stage}")
        for stage, tree in enumerate(sides, start=1)
        for path, file in trees.files_in(clone, tree, paths).items()
    ]
    removals = [(path, f"0 {'0' * len(sides[0])}") for path in dict(versions)]
    lines = "".join(f"{about}\t{path}\0" for path, about in removals + versions)
    clone.runner.run("update-index", "-z", "--index-info", stdin=encode(lines))
