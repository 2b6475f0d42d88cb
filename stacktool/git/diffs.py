"""Comparing changes by three-way merge, file by file. It needs no `merge-tree`, so any git will do.

Patch ids would be simpler, but they ignore whitespace, modes and where in a file an edit is.
"""

import hashlib
import re
import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from stacktool.git import objects
from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import decode, encode

TreePair = tuple[str, str]
Key = TypeVar("Key")

_MOST_PATHS_NAMED = 500
_PAIR_LINE = re.compile(rb"[0-9a-f]{40,64} [0-9a-f]{40,64}")


@dataclass(frozen=True)
class _File:
    mode: str
    oid: str


_Edit = tuple[_File | None, _File | None]


def same_changes(clone: Clone, versions: Mapping[Key, tuple[TreePair, TreePair]]) -> set[Key]:
    """The keys whose second version is what replaying the first gives: a mere rebase."""
    edits = _edits(
        clone, {pair for old, new in versions.values() if old != new for pair in (old, new)}
    )

    def is_same(old: dict[str, _Edit], new: dict[str, _Edit]) -> bool:
        return old.keys() == new.keys() and all(
            _replays_to(clone, old[path], *new[path]) for path in old
        )

    return {
        k for k, (old, new) in versions.items() if old == new or is_same(edits[old], edits[new])
    }


def contained_in(clone: Clone, tree: str, changes: Collection[TreePair]) -> set[TreePair]:
    """The changes that `tree` has already: replaying them onto it changes nothing."""
    edits = _edits(clone, changes)
    files = _files(clone, tree, {path for change in edits.values() for path in change})
    return {
        pair
        for pair, change in edits.items()
        if all(_replays_to(clone, change[path], *[files.get(path)] * 2) for path in change)
    }


def changed_paths(clone: Clone, pairs: Collection[TreePair]) -> dict[TreePair, list[str]]:
    """A renamed file counts under both its names."""
    return {pair: list(change) for pair, change in _edits(clone, pairs).items()}


def paths_named(clone: Clone, commit: str, name: str) -> list[str]:
    """The regular files with this name in any folder. `ls-tree` would have to list every file."""
    empty_tree = hashlib.new("sha1" if len(commit) == 40 else "sha256", b"tree 0\0").hexdigest()
    words = ("-r", "-z", "--raw", "--no-renames", empty_tree, commit, "--", f":(top,glob)**/{name}")
    found = clone.runner.run("diff-tree", *words, env={"GIT_LITERAL_PATHSPECS": "0"})
    fields = decode(found.stdout).split("\0")
    entries = zip(fields[::2], fields[1::2], strict=False)
    return [path for about, path in entries if about.startswith(":000000 100")]


def merge_text(clone: Clone, base: str, ours: str, theirs: str) -> str | None:
    """None where the two edits overlap."""
    merged = _merge(clone, *(encode(f"{text}\n") for text in (base, ours, theirs)))
    return None if merged is None else decode(merged).rstrip("\n")


def _replays_to(clone: Clone, edit: _Edit, onto: _File | None, result: _File | None) -> bool:
    before, after = edit
    if onto in (before, after):
        return result == after
    if not (before and after and onto and result):
        return False
    if result.mode != (onto.mode if before.mode == after.mode else after.mode):
        return False
    if before.oid == after.oid or onto.oid in (before.oid, after.oid):
        return result.oid == (onto.oid if before.oid == after.oid else after.oid)
    if not all(file.mode.startswith("100") for file in (before, after, onto, result)):
        return False
    base, ours, theirs, wanted = objects.read_blobs(
        clone, [f.oid for f in (before, onto, after, result)]
    )
    if base is None or ours is None or theirs is None or wanted is None:
        return False
    return _merge(clone, base, ours, theirs) == wanted


def _merge(clone: Clone, base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, content in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(content)
        merged = clone.runner.attempt("merge-file", "--stdout", *map(str, paths))
    return merged.stdout if merged.ok else None


def _edits(clone: Clone, pairs: Collection[TreePair]) -> dict[TreePair, dict[str, _Edit]]:
    edits: dict[TreePair, dict[str, _Edit]] = {pair: {} for pair in pairs}
    if not edits:
        return edits
    options = ["-r", "-z", "--raw", "--no-abbrev", "--no-renames", "--ignore-submodules=none"]
    stdin = as_lines(" ".join(pair) for pair in edits)
    words = decode(clone.runner.run("diff-tree", "--stdin", *options, stdin=stdin).stdout).split(
        "\0"
    )
    current: dict[str, _Edit] = {}
    for about, path in zip(words[::2], words[1::2], strict=False):
        # Each pair of trees is echoed on a line of its own, in front of its first entry.
        *echoed, entry = about.split("\n")
        if echoed:
            old, new = echoed[-1].split()
            current = edits[old, new]
        old_mode, new_mode, old, new, _ = entry[1:].split()
        current[path] = _file(old_mode, old), _file(new_mode, new)
    return edits


def _file(mode: str, oid: str) -> _File | None:
    return _File(mode, oid) if int(mode) else None


def _files(clone: Clone, tree: str, paths: Collection[str]) -> dict[str, _File]:
    if not paths:
        return {}
    named = paths if len(paths) <= _MOST_PATHS_NAMED else ()
    listing = clone.runner.run("ls-tree", "-r", "-z", "--full-tree", tree, "--", *named).stdout
    entries = (entry.partition("\t") for entry in decode(listing).split("\0") if entry)
    return {path: _File(*about.split()[::2]) for about, _, path in entries}


def fingerprints(clone: Clone, pairs: Collection[TreePair]) -> dict[TreePair, str]:
    """A name for each diff that ignores only line numbers, for when the old trees are not here."""
    hashes = {pair: hashlib.sha256() for pair in pairs}
    if not hashes:
        return {}
    options = ["-r", "--unified=3", "--full-index", "--no-renames", "--ignore-submodules=none"]
    stdin = as_lines(" ".join(pair) for pair in hashes)
    current, blob_ids = hashlib.sha256(), b""
    for line in clone.runner.run("diff-tree", "--stdin", *options, stdin=stdin).stdout.split(b"\n"):
        if _PAIR_LINE.fullmatch(line):
            old, new = decode(line).split()
            current = hashes[old, new]
        elif line.startswith(b"index "):
            blob_ids = line
        elif line.startswith(b"Binary files "):
            current.update(blob_ids)
        elif line:
            current.update((line[2:].partition(b" @")[2] if line[:2] == b"@@" else line) + b"\n")
    return {pair: hashed.hexdigest() for pair, hashed in hashes.items()}
