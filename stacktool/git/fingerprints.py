"""Naming a diff, so that it can be recognised where its trees are not at hand."""

import hashlib
import re
from collections.abc import Collection

from stacktool.git.clone import Clone, as_lines
from stacktool.git.diffs import TreePair
from stacktool.git.runner import decode

_PAIR_LINE = re.compile(rb"[0-9a-f]{40,64} [0-9a-f]{40,64}")


def fingerprints(clone: Clone, pairs: Collection[TreePair]) -> dict[TreePair, str]:
    """A hash of each diff, which ignores only its line numbers."""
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
