"""Which files a change touches, and which files a lane's checkout holds."""

import hashlib
import posixpath
from collections.abc import Mapping

from stacktool.git import objects, trees
from stacktool.git.clone import Clone
from stacktool.git.runner import decode, encode
from stacktool.model.reverts.pieces import File, FileChange
from stacktool.model.settings.globs import Globs

_SUBMODULES = ".gitmodules"


def list_tree(clone: Clone, tree: str, *, with_folders: bool = False) -> dict[str, File]:
    """Every file, link and submodule by path, in git's order."""
    options = ["-r", "-z", "--full-tree", *["-t"] * with_folders]
    listing = clone.runner.run("ls-tree", *options, tree).stdout
    entries = (entry.partition("\t") for entry in decode(listing).split("\0") if entry)
    return {path: File(*about.split()[::2]) for about, _, path in entries}


def input_files(globs: Globs | None, files: Mapping[str, File]) -> dict[str, File] | None:
    """Those that a lane's checkout holds and its key covers. None means the whole tree."""
    return _narrowed(globs, _candidates(globs, files)) if globs else None


class InputReader:
    """Matches lanes' patterns against trees. It lists one tree, and diffs the rest against it."""

    def __init__(self, clone: Clone) -> None:
        self._clone = clone
        self._reference: str | None = None
        self._files: dict[str, File] = {}
        self._candidates: dict[Globs, dict[str, File]] = {}  # of the reference
        self._diffs: dict[tuple[str, str], list[FileChange]] = {}
        self._digests: dict[tuple[Globs, str], str] = {}

    def touched(self, globs: Globs | None, old: str, new: str) -> list[str]:
        """The matching paths that differ between two trees."""
        return [
            change.path
            for change in self._diff(old, new)
            if globs is None
            or any(file and covers(globs, change.path, file) for file in (change.old, change.new))
        ]

    def touched_inputs(self, globs: Globs, old: str, new: str, as_in: str) -> list[str]:
        """The paths that differ between two trees, and belong with a lane's checkout of `as_in`."""
        changes, kept = self._diff(old, new), self.inputs(globs, as_in)
        if kept is None:
            return [change.path for change in changes]
        found = _candidates(globs, {each.path: each.old for each in changes if each.old})
        found |= _candidates(globs, {each.path: each.new for each in changes if each.new})
        found.pop(_SUBMODULES, None)
        found = _without_unread(globs, found, kept)
        return [change.path for change in changes if change.path in kept or change.path in found]

    def digest(self, globs: Globs | None, tree: str) -> str:
        """A hash of the inputs' names, modes and bytes."""
        if globs is None:
            return tree
        if (globs, tree) not in self._digests:
            inputs = self.inputs(globs, tree)
            self._digests[globs, tree] = tree if inputs is None else _digest(inputs)
        return self._digests[globs, tree]

    def digest_under(self, folders: tuple[str, ...], tree: str) -> str:
        """A hash of the files in these folders, each named with its final slash."""
        return _digest({p: file for p, file in self.files(tree).items() if p.startswith(folders)})

    def blob(self, tree: str, path: str) -> str | None:
        changed = {change.path: change.new for change in self._since_reference(tree)}
        file = changed.get(path, self._files.get(path))
        return file.oid if file else None

    def files(self, tree: str) -> dict[str, File]:
        changed = {change.path: change.new for change in self._since_reference(tree)}
        return {path: file for path, file in {**self._files, **changed}.items() if file}

    def inputs(self, globs: Globs, tree: str) -> dict[str, File] | None:
        """As `input_files`."""
        changes = self._since_reference(tree)
        if globs not in self._candidates:
            self._candidates[globs] = _candidates(globs, self._files)
        found = dict(self._candidates[globs])
        for change in changes:
            found.pop(change.path, None)
        found |= _candidates(globs, {each.path: each.new for each in changes if each.new})
        return _narrowed(globs, found)

    def link_targets(self, links: Mapping[str, File]) -> dict[str, str]:
        contents = objects.read_blobs(self._clone, [link.oid for link in links.values()])
        return {path: decode(raw or b"") for path, raw in zip(links, contents, strict=True)}

    def _since_reference(self, tree: str) -> list[FileChange]:
        if self._reference is None:
            self._files, self._reference = list_tree(self._clone, tree), tree
        return self._diff(self._reference, tree)

    def _diff(self, old: str, new: str) -> list[FileChange]:
        if (old, new) not in self._diffs:
            self._diffs[old, new] = trees.changed_files(self._clone, old, new) if old != new else []
        return self._diffs[old, new]


def covers(globs: Globs, path: str, file: File) -> bool:
    """A submodule is one entry in the tree, but people write patterns for what is inside."""
    return globs.matches(path) or (file.is_submodule and globs.reaches_into(path))


def _candidates(globs: Globs, files: Mapping[str, File]) -> dict[str, File]:
    """The matching files, those that tell git which bytes to check out, and any implied name."""
    return {
        path: file
        for path, file in files.items()
        if path in (_SUBMODULES, ".lfsconfig", ".gitattributes")
        or path.endswith("/.gitattributes")
        or path.rpartition("/")[2] in globs.implied_names
        or covers(globs, path, file)
    }


def _narrowed(globs: Globs, candidates: dict[str, File]) -> dict[str, File] | None:
    # Misspelt patterns match nothing, and one pass would then count for every change.
    if not any(covers(globs, path, file) for path, file in candidates.items()):
        return None
    is_optional = _SUBMODULES in candidates and not globs.matches(_SUBMODULES)
    if is_optional and not any(file.is_submodule for file in candidates.values()):
        del candidates[_SUBMODULES]
    return _without_unread(globs, candidates, candidates)


def _without_unread(
    globs: Globs, candidates: dict[str, File], checkout: Mapping[str, File]
) -> dict[str, File]:
    """Drops the files with an implied name that are above no matching file of the checkout."""
    named = (path for path in candidates if path.rpartition("/")[2] in globs.implied_names)
    if not (implied := {path for path in named if not globs.matches(path)}):
        return candidates
    folders = set()
    for path, file in checkout.items():
        folder = posixpath.dirname(path)
        if folder not in folders and covers(globs, path, file):
            while folder not in folders:
                folders.add(folder)
                folder = posixpath.dirname(folder)
    unread = {path for path in implied if posixpath.dirname(path) not in folders}
    return {path: file for path, file in candidates.items() if path not in unread}


def _digest(files: Mapping[str, File]) -> str:
    listing = "".join(f"{file.mode} {file.oid} {path}\0" for path, file in sorted(files.items()))
    return hashlib.sha256(encode(listing)).hexdigest()
