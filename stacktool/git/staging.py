"""The index as a whole: the tree that it holds, and its conflicts."""

from collections.abc import Collection, Sequence

from stacktool.errors import RefusedError
from stacktool.git import trees
from stacktool.git.clone import Clone
from stacktool.git.runner import decode, encode
from stacktool.model.words import listed


def staged_tree(clone: Clone) -> str:
    written = clone.runner.attempt("write-tree")
    if not written.ok and (paths := unmerged_paths(clone)):
        raise RefusedError(
            f"There are unsettled conflicts in {listed(paths)}.",
            "Settle them and `git add` the files, then run the same command again.",
        )
    return written.text if written.ok else clone.runner.run("write-tree").text


def unmerged_paths(clone: Clone) -> list[str]:
    entries = decode(clone.runner.run("ls-files", "--unmerged", "-z").stdout).split("\0")
    return list(dict.fromkeys(entry.partition("\t")[2] for entry in entries if entry))


def mark_unmerged(clone: Clone, paths: Collection[str], sides: Sequence[str]) -> None:
    """So that `git status` and merge tools see a conflict. The trees are base, ours and theirs."""
    versions = [
        (path, f"{file.mode} {file.oid} {stage}")
        for stage, tree in enumerate(sides, start=1)
        for path, file in trees.files_in(clone, tree, paths).items()
    ]
    removals = [(path, f"0 {'0' * len(sides[0])}") for path in dict(versions)]
    entries = "".join(f"{about}\t{path}\0" for path, about in removals + versions)
    clone.runner.run("update-index", "-z", "--index-info", stdin=encode(entries))
