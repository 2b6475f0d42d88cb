"""The three-dot diff that a pull request shows."""

import re
from dataclasses import dataclass

from stacktool.sandbox.forge.hub import Hub
from stacktool.sandbox.forge.records.pulls import Comparison, PullRecord

_STATUSES = {"A": "added", "D": "removed", "M": "modified", "R": "renamed", "T": "changed"}
_HUNK_HEADER = re.compile(r"@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@")


@dataclass(frozen=True)
class ChangedFile:
    """One file of a pull request's diff."""

    path: str
    previous_path: str | None
    status: str
    blob: str
    additions: int
    deletions: int


def changed_files(hub: Hub, comparison: Comparison) -> list[ChangedFile]:
    output = _diff(hub, comparison, ["-z", "--raw", "--numstat"])
    fields = iter(output.split("\0")[:-1])
    entries: list[tuple[str, str | None, str, str]] = []
    files: list[ChangedFile] = []
    # All the raw records come first, then the line counts in the same order.
    for record in fields:
        if record.startswith(":"):
            _, _, old_blob, new_blob, letter = record.split()
            previous_path = next(fields) if letter.startswith("R") else None
            blob = old_blob if letter == "D" else new_blob
            entries.append((next(fields), previous_path, _STATUSES[letter[0]], blob))
        else:
            added, deleted, path = record.split("\t", 2)
            if not path:  # A rename: its two paths follow.
                next(fields)
                next(fields)
            counts = (0, 0) if added == "-" else (int(added), int(deleted))
            files.append(ChangedFile(*entries[len(files)], *counts))
    return files


def hunk_at(hub: Hub, comparison: Comparison, path: str, line: int, side: str) -> str | None:
    """The hunk that shows this line of the old (LEFT) or new (RIGHT) file."""
    patch = _diff(hub, comparison, ["--patch"], f":(literal){path}")
    for hunk in re.split(r"^(?=@@ )", patch, flags=re.MULTILINE):
        if header := _HUNK_HEADER.match(hunk):
            start, length = header.group(1, 2) if side == "LEFT" else header.group(3, 4)
            if 0 <= line - int(start) < int(length or 1):
                return hunk.rstrip("\n")
    return None


def shown_files(hub: Hub, pull: PullRecord) -> list[frozenset[str]]:
    """Each distinct set of paths that the pull request has shown, in order of first showing."""
    path_sets = (
        frozenset(file.path for file in changed_files(hub, comparison))
        for comparison in pull.comparisons
    )
    return list(dict.fromkeys(path_sets))


def _diff(hub: Hub, comparison: Comparison, options: list[str], *paths: str) -> str:
    start = hub.history.merge_base(comparison.base, comparison.head) or comparison.base
    output = hub.git.run("diff-tree", "-r", "-M", *options, start, comparison.head, "--", *paths)
    return output.decode(errors="replace")
