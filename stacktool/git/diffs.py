"""Comparing changes and merging text."""

import hashlib
import re
import tempfile
from collections.abc import Collection
from pathlib import Path

from stacktool.git.clone import Clone, as_lines
from stacktool.git.runner import decode, encode

TreePair = tuple[str, str]

_PATCH = ["-r", "--patch", "--unified=3", "--full-index", "--no-ext-diff", "--no-textconv"]
_PATCH += ["--no-renames", "--no-color", "--ignore-submodules=none"]
_PAIR_LINE = re.compile(rb"[0-9a-f]{40,64} [0-9a-f]{40,64}")


def fingerprints(clone: Clone, pairs: Collection[TreePair]) -> dict[TreePair, str]:
    """Equal for two diffs that differ only in line numbers.

    `git patch-id` would also ignore whitespace, which can be the whole change.
    """
    hashes = {pair: hashlib.sha256() for pair in pairs}
    if not hashes:
        return {}
    stdin = as_lines(" ".join(pair) for pair in hashes)
    current, blob_ids = hashlib.sha256(), b""
    for line in clone.runner.run("diff-tree", "--stdin", *_PATCH, stdin=stdin).stdout.split(b"\n"):
        if _PAIR_LINE.fullmatch(line):
            old, new = decode(line).split()
            current = hashes[old, new]
        elif line.startswith(b"index "):
            blob_ids = line
        elif line.startswith(b"Binary files "):
            current.update(blob_ids)
        elif line:
            current.update((b"@@" if line.startswith(b"@@") else line) + b"\n")
    return {pair: hashed.hexdigest() for pair, hashed in hashes.items()}


def contains_change(clone: Clone, tree: str, change: TreePair) -> bool:
    """Whether `tree` already has the change: whether it could be taken out again."""
    patch = clone.runner.run("diff-tree", "--binary", *_PATCH, *change).stdout
    if not patch:
        return True
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        plain = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"]
        clone.runner.run(*plain, "read-tree", "--no-recurse-submodules", tree, env=env)
        options = ["--cached", "--check", "--reverse", "--whitespace=nowarn"]
        return clone.runner.attempt(
            *plain, "apply", *options, "--no-ignore-whitespace", stdin=patch, env=env
        ).ok


def merge_text(clone: Clone, base: str, ours: str, theirs: str) -> str | None:
    """None where the two edits overlap."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        paths = [Path(folder, name) for name in ("ours", "base", "theirs")]
        for path, text in zip(paths, (ours, base, theirs), strict=True):
            path.write_bytes(encode(text + "\n"))
        merged = clone.runner.attempt("merge-file", "--stdout", *map(str, paths))
    return merged.text if merged.ok else None
