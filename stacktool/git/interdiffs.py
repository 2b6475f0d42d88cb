"""What differs between two versions of a change, apart from what differs beneath them."""

from typing import NamedTuple

from stacktool.git import objects, trees
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair, merge_bytes
from stacktool.git.merging import Merger
from stacktool.model.reverts.pieces import File

_PATCH = ["-r", "--unified=3", *trees.FIND_RENAMES, "--no-ext-diff", "--no-textconv", "--no-color"]


class Interdiff(NamedTuple):
    """The diff between two versions, and the files in which replaying the old one conflicted."""

    trees: TreePair
    conflicts: tuple[str, ...] = ()

    @property
    def is_empty(self) -> bool:
        return self.trees[0] == self.trees[1]


def interdiff(clone: Clone, merger: Merger, old: TreePair, new: TreePair) -> Interdiff:
    """From the old version, replayed where the new one starts, to the new one.

    Lines that conflict are left as the new start has them, so that all the new version does there
    shows. Keeping the old version's would hide an author who threw away the trunk's edit.
    """
    replayed, conflicts = merger.replay(*old, new[0])
    if not conflicts:
        return Interdiff((replayed, new[1]))
    before, after, onto = (trees.files_in(clone, tree, conflicts) for tree in (*old, new[0]))
    merged = {
        path: (onto[path].mode, content)
        for path in before.keys() & after.keys() & onto.keys()
        if (content := _keeping_ours(clone, onto[path], before[path], after[path])) is not None
    }
    files = {path: onto.get(path) for path in conflicts} | trees.stored(clone, merged)
    return Interdiff((trees.with_files(clone, replayed, files), new[1]), conflicts)


def exact_patch(clone: Clone, pair: TreePair) -> bytes:
    """A patch for `git apply`, binary files included."""
    options = [*_PATCH, "--binary", "--full-index", "--ignore-submodules=none"]
    return clone.runner.run("diff-tree", *options, *pair).stdout


def _keeping_ours(clone: Clone, ours: File, base: File, theirs: File) -> bytes | None:
    """Merge a file, taking our side at each conflict. None unless all three are text."""
    files = (base, ours, theirs)
    if not all(file.is_regular for file in files):
        return None
    was, own, other = (raw or b"" for raw in objects.read_blobs(clone, [f.oid for f in files]))
    return merge_bytes(clone, was, own, other, "--ours")
