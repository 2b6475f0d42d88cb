"""Diffs as hunks without context, many commits to a process."""

import codecs
import re
from collections.abc import Collection, Sequence

from stacktool.git.clone import Clone, as_lines, pathspec
from stacktool.git.runner import decode, encode
from stacktool.model.reverts.extent import Hunk, Patch

_OPTIONS = ["-r", "--unified=0", "--no-renames", "--ignore-submodules=none"]
_FILE = re.compile(r"^diff --git (.*)$", re.MULTILINE)
_HUNK = re.compile(r"^@@ -([0-9]{1,12})\S*+ \+([0-9]{1,12}+).*\n", re.MULTILINE)
_TREES = re.compile(r"^[0-9a-f]{40,64} [0-9a-f]{40,64}$", re.MULTILINE)
_COMMIT = re.compile(r"^([0-9a-f]{40,64})$", re.MULTILINE)


def patches_of(clone: Clone, commits: Collection[str]) -> dict[str, Patch]:
    """Each commit against its first parent."""
    options = ["--stdin", "--always", "--root", "--diff-merges=first-parent", *_OPTIONS]
    output = decode(clone.runner.run("diff-tree", *options, stdin=as_lines(commits)).stdout)
    _, *parts = _COMMIT.split(output)
    return {oid: parse_patch(text) for oid, text in zip(parts[::2], parts[1::2], strict=True)}


def patches_of_trees(
    clone: Clone, pairs: Sequence[tuple[str, str]], paths: Collection[str] = ()
) -> list[Patch]:
    """One for each pair, of these files alone if any are named."""
    if not pairs:
        return []
    stdin = as_lines(map(" ".join, pairs))
    output = clone.runner.run(
        "diff-tree", "--stdin", *_OPTIONS, "--", *pathspec(paths), stdin=stdin
    )
    return [parse_patch(text) for text in _TREES.split(decode(output.stdout))[1:]]


def patch_of_trees(clone: Clone, old: str, new: str) -> Patch:
    return parse_patch(decode(clone.runner.run("diff-tree", *_OPTIONS, old, new, "--").stdout))


def patch_between(clone: Clone, old: str, new: str) -> list[Hunk] | None:
    """The hunks between two files, each named as COMMIT:PATH. None if one is missing."""
    options = [
        "--unified=0",
        "--inter-hunk-context=0",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
    ]
    found = clone.runner.attempt("diff", *options, old, new, "--")
    return _hunks(decode(found.stdout)) if found.ok else None


def renames(clone: Clone, old: str, new: str) -> dict[str, str]:
    options = ["-r", "-z", "--find-renames", "-l30000", "--diff-filter=R", "--name-status"]
    words = decode(clone.runner.run("diff-tree", *options, old, new, "--").stdout).split("\0")
    return dict(zip(words[1::3], words[2::3], strict=False))


def parse_patch(text: str) -> Patch:
    _, *parts = _FILE.split(text)
    return {_path(names): _hunks(body) for names, body in zip(parts[::2], parts[1::2], strict=True)}


def _path(names: str) -> str:
    """Without renames, `a/PATH b/PATH` has two halves of one length."""
    name = names[: len(names) // 2]
    if name.startswith('"'):
        name = decode(codecs.escape_decode(encode(name[1:-1]))[0])
    return name.removeprefix("a/")


def _hunks(text: str) -> list[Hunk]:
    _, *parts = _HUNK.split(text)
    hunks = []
    for old_start, new_start, body in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        lines = body.split("\n")
        removed, added = (tuple(s[1:].strip() for s in lines if s[:1] == sign) for sign in "-+")
        hunks.append(Hunk(int(old_start), int(new_start), removed, added))
    return hunks
