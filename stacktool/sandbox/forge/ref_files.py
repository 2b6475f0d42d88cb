"""Reads the refs that users can push from a repository's files.

Every request must notice refs that were changed directly in git, and starting git to list them
would cost more than the rest of the request.
"""

import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

PULL_REFS = "refs/pull/"

_PACKED = re.compile(r"^([0-9a-f]{40}) (refs/(?!pull/).+)$", re.MULTILINE)
_LOOSE = re.compile(rb"[0-9a-f]{40}\n")


def read_plain_refs(git_dir: Path) -> dict[str, str] | None:
    """None if only git can tell: for a symbolic ref, a reftable, or a file that just vanished."""
    refs = {}
    try:
        # Loose refs first, as git does, so that none is missed while they are being packed.
        for ref, content in _loose_refs(str(git_dir), "refs"):
            if not _LOOSE.fullmatch(content):
                return None
            refs[ref] = content[:-1].decode()
        packed_file = git_dir / "packed-refs"
        packed = packed_file.read_bytes() if packed_file.exists() else b""
    except OSError:
        return None
    return _combined(packed, frozenset(refs.items())).copy()


@lru_cache(maxsize=2)
def _combined(packed: bytes, loose: frozenset[tuple[str, str]]) -> dict[str, str]:
    """Between pushes the files stay the same, and tens of thousands of refs are slow to sort."""
    return dict(sorted((_parsed(packed) | dict(loose)).items()))


@lru_cache(maxsize=2)
def _parsed(packed: bytes) -> dict[str, str]:
    return {ref: oid for oid, ref in _PACKED.findall(os.fsdecode(packed))}


def _loose_refs(git_dir: str, folder: str) -> Iterator[tuple[str, bytes]]:
    for entry in list(os.scandir(f"{git_dir}/{folder}")):
        if entry.name.startswith(".") or entry.name.endswith(".lock"):
            continue
        if entry.is_dir():
            if f"{folder}/{entry.name}/" != PULL_REFS:
                yield from _loose_refs(git_dir, f"{folder}/{entry.name}")
            continue
        descriptor = os.open(entry.path, os.O_RDONLY)
        try:
            yield f"{folder}/{entry.name}", os.read(descriptor, 64)
        finally:
            os.close(descriptor)
