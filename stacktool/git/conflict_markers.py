"""The `<<<<<<<` and `>>>>>>>` lines that a merge leaves in a file."""

import re
from collections.abc import Collection

from stacktool.git import objects, trees
from stacktool.git.clone import Clone
from stacktool.git.runner import encode

_MARKER = re.compile(rb"^(?:<{7,}|>{7,}) ", re.MULTILINE)
_SCRATCH_LABEL = re.compile(rb"^(<{7,}|>{7,}) [0-9a-f]{40,64}", re.MULTILINE)
_CONFLICT = re.compile(
    rb"^<{7,} .*\n((?:(?!<{7,} |\|{7,} |={7,}\r?$).*\n)*+)"
    rb"(?:(?!<{7,} |={7,}\r?$).*\n)*+"  # the merge base's lines, in the diff3 style
    rb"={7,}\r?\n((?:(?!<{7,} |>{7,} ).*\n)*+)>{7,} .*\n",
    re.MULTILINE,
)


def relabelled(clone: Clone, tree: str, paths: Collection[str], ours: str, theirs: str) -> str:
    """Name the two sides, which a merge in memory labels with the ids of scratch commits."""

    def label(found: re.Match[bytes]) -> bytes:
        return found[1] + b" " + encode(ours if found[1].startswith(b"<") else theirs)

    contents = {
        path: (mode, _SCRATCH_LABEL.sub(label, blob))
        for path, (mode, blob) in _contents(clone, tree, paths).items()
    }
    return trees.with_files(clone, tree, trees.stored(clone, contents))


def left_in(clone: Clone, tree: str, paths: Collection[str], *sides: str) -> list[str]:
    """The files that have more markers than any of the sides, whose own text may look like one."""

    def counts(where: str) -> dict[str, int]:
        files = _contents(clone, where, paths)
        return {path: len(_MARKER.findall(blob)) for path, (_, blob) in files.items()}

    before = list(map(counts, sides))
    return [path for path, now in counts(tree).items() if all(now > n.get(path, 0) for n in before)]


def sides_of(content: bytes) -> tuple[bytes, bytes]:
    """The file with every conflict resolved our way, and their way. Labels and style drop out."""
    return _CONFLICT.sub(rb"\1", content), _CONFLICT.sub(rb"\2", content)


def _contents(clone: Clone, tree: str, paths: Collection[str]) -> dict[str, tuple[str, bytes]]:
    files = {p: f for p, f in trees.files_in(clone, tree, paths).items() if not f.is_submodule}
    blobs = objects.read_blobs(clone, [file.oid for file in files.values()])
    pairs = zip(files.items(), blobs, strict=True)
    return {path: (file.mode, blob) for (path, file), blob in pairs if blob is not None}
