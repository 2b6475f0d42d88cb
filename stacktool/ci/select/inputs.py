"""Which files a change touches, and a digest of those that a lane reads."""

import hashlib

from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.git.runner import decode, encode
from stacktool.model.reverts.pieces import File, FileChange
from stacktool.model.settings.globs import Globs


class InputReader:
    """Matches lanes' patterns against trees. It lists one tree, and diffs the rest against it."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._reference: str | None = None
        self._files: dict[str, File] = {}
        self._matching: dict[Globs, dict[str, File]] = {}
        self._diffs: dict[tuple[str, str], list[FileChange]] = {}
        self._digests: dict[tuple[Globs, str], str] = {}

    def touched(self, globs: Globs | None, old: str, new: str) -> list[str]:
        """The matching paths that differ between two trees."""
        return [
            change.path
            for change in self._diff(old, new)
            if globs is None or _covers(globs, change.path, change.old, change.new)
        ]

    def touched_inputs(self, globs: Globs, old: str, new: str) -> list[str]:
        """Like `touched`, with the files that are inputs whatever the patterns say."""
        changes = self._diff(old, new)
        return [each.path for each in changes if _is_input(globs, each.path, each.old, each.new)]

    def digest(self, globs: Globs | None, tree: str) -> str:
        """A hash of the matching files' names, modes and bytes."""
        if globs is None:
            return tree
        if (globs, tree) not in self._digests:
            entries = sorted(self._inputs(globs, tree).items())
            listing = "".join(f"{file.mode} {file.oid} {path}\0" for path, file in entries)
            digest = hashlib.sha256(encode(listing)).hexdigest()
            # Misspelt patterns match nothing, and one pass would then count for every change.
            has_any = any(_covers(globs, path, file) for path, file in entries)
            self._digests[globs, tree] = digest if has_any else tree
        return self._digests[globs, tree]

    def blob(self, tree: str, path: str) -> str | None:
        changed = {change.path: change.new for change in self._since_reference(tree)}
        file = changed.get(path, self._files.get(path))
        return file.oid if file else None

    def _inputs(self, globs: Globs, tree: str) -> dict[str, File]:
        changes = self._since_reference(tree)
        if globs not in self._matching:
            self._matching[globs] = {p: f for p, f in self._files.items() if _is_input(globs, p, f)}
        inputs = dict(self._matching[globs])
        for change in changes:
            inputs.pop(change.path, None)
            if change.new and _is_input(globs, change.path, change.new):
                inputs[change.path] = change.new
        return inputs

    def _since_reference(self, tree: str) -> list[FileChange]:
        if self._reference is None:
            listing = self._clone.runner.run("ls-tree", "-r", "-z", "--full-tree", tree).stdout
            entries = (entry.partition("\t") for entry in decode(listing).split("\0") if entry)
            self._files = {path: File(*about.split()[::2]) for about, _, path in entries}
            self._reference = tree
        return self._diff(self._reference, tree)

    def _diff(self, old: str, new: str) -> list[FileChange]:
        if (old, new) not in self._diffs:
            self._diffs[old, new] = trees.changed_files(self._clone, old, new) if old != new else []
        return self._diffs[old, new]


def _is_input(globs: Globs, path: str, *files: File | None) -> bool:
    """`.gitattributes` is always an input, since it decides which bytes a checkout writes."""
    return path.rpartition("/")[2] == ".gitattributes" or _covers(globs, path, *files)


def _covers(globs: Globs, path: str, *files: File | None) -> bool:
    """A submodule is one entry in the tree, but people write patterns for what is inside."""
    is_submodule = any(file and file.is_submodule for file in files)
    return globs.matches(path) or (is_submodule and globs.matches(f"{path}/any"))
