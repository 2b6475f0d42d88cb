"""Which lines differ between two blobs, many pairs to a process."""

import re
from collections.abc import Iterable

from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.model.reverts.pieces import Span

BlobPair = tuple[str, str]

# Hunks are recorded by number, so nothing that a user can set may change how they are cut.
_OPTIONS = ["--unified=0", "--inter-hunk-context=0", "--diff-algorithm=myers", "--indent-heuristic"]
_OPTIONS += ["--text", "--no-renames", "--no-ext-diff", "--no-textconv"]
_HEADER = re.compile(
    rb"^(?:diff --git a/([0-9]+) |@@ -([0-9]+)(?:,([0-9]+))? \+([0-9]+)(?:,([0-9]+))? )",
    re.MULTILINE,
)


def spans_between(clone: Clone, pairs: Iterable[BlobPair]) -> dict[BlobPair, list[Span]]:
    spans: dict[BlobPair, list[Span]] = {pair: [] for pair in pairs}
    if not (differing := [pair for pair in spans if pair[0] != pair[1]]):
        return spans
    sides = trees.numbered_trees(clone, *zip(*differing, strict=True))
    current: list[Span] = []
    for number, *places in _HEADER.findall(clone.runner.run("diff-tree", *_OPTIONS, *sides).stdout):
        if number:
            current = spans[differing[int(number)]]
        else:
            current.append(Span(_lines(*places[:2]), _lines(*places[2:])))
    return spans


def _lines(start: bytes, length: bytes) -> range:
    """git counts from 1, and places an empty side by the line above it."""
    count = int(length or 1)
    first = int(start) - bool(count)
    return range(first, first + count)
