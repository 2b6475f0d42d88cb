"""Patches for and from a system that is not git. Neither touches the index or the working tree."""

import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.git.runner import decode, encode

_WHOLE_FILES = 32_767
_WHOLE_FILES_BYTES = 4 << 20
_PLAIN_DIFF = ["diff-tree", "-r", "--patch", "--find-renames", "--full-index", "--no-ext-diff"]
_PLAIN_DIFF += ["--no-textconv", "--no-color", "--ignore-submodules=none"]
_FILE_START = re.compile(rb"^(?=diff --git )", re.MULTILINE)
_HUNKS = re.compile(rb"^--- (.*?)\t?\n\+\+\+ (.*?)\t?\n(?s:.*)", re.MULTILINE)


@dataclass(frozen=True)
class Rejected:
    """A patch that does not apply, and why."""

    reasons: str


def text_patch(clone: Clone, trees: TreePair) -> str:
    """With whole files as context unless that is huge. What is not UTF-8 counts as binary."""
    raw = clone.runner.run(*_PLAIN_DIFF, f"--unified={_WHOLE_FILES}", *trees).stdout
    if len(raw) > _WHOLE_FILES_BYTES:
        raw = clone.runner.run(*_PLAIN_DIFF, "--unified=3", *trees).stdout
    return "".join(map(_as_text, _FILE_START.split(raw)))


def patch_to_read(clone: Clone, trees: TreePair) -> str:
    """The patch as `git diff` would show it with no settings."""
    options = ["--unified=3", "--no-full-index", "--abbrev=10"]
    return decode(clone.runner.run(*_PLAIN_DIFF, *options, *trees).stdout)


def _as_text(file: bytes) -> str:
    try:
        return file.decode()
    except UnicodeDecodeError:
        return decode(_HUNKS.sub(rb"Binary files \1 and \2 differ\n", file))


def apply_patch(clone: Clone, commit: str, patch: str) -> str | Rejected:
    """The tree that the patch makes of the commit's."""
    with tempfile.TemporaryDirectory(prefix="stacktool-") as folder:
        env = {"GIT_INDEX_FILE": str(Path(folder, "index"))}
        plain = ["-c", "core.splitIndex=false", "-c", "core.sparseCheckout=false"]
        clone.runner.run(*plain, "read-tree", "--no-recurse-submodules", commit, env=env)
        options = ["--cached", "--whitespace=nowarn", "--no-ignore-whitespace"]
        applied = clone.runner.attempt(*plain, "apply", *options, stdin=encode(patch), env=env)
        if not applied.ok:
            return Rejected(applied.stderr)
        return clone.runner.run(*plain, "write-tree", env=env).text
