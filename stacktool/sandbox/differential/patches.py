"""Raw diffs. Phabricator keeps what it parsed, so the patch it hands back is not the one it got."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate

from stacktool.sandbox.differential.errors import ConduitError

_CONTEXT = 3
_HUNK = re.compile(r"@@ -([0-9]+)(?:,([0-9]+))? \+([0-9]+)(?:,([0-9]+))? @@")
_HEADERS = ("old mode", "new mode", "new file mode", "deleted file mode", "rename ", "copy ")
_DROPPED_HEADERS = ("index ", "similarity index", "dissimilarity index")
_EMPTY_BLOB = "literal 0\nHc$@<O00001\n\n"
# A raw diff brings no file contents along, and the patch then empties the file.
_LOST_BINARY = f"index {'0' * 40}..{'0' * 40}\nGIT binary patch\n{_EMPTY_BLOB * 2}\n"


@dataclass
class _Hunk:
    # How many lines of each side come before it.
    old_offset: int
    new_offset: int
    lines: list[str] = field(default_factory=list)


@dataclass
class _File:
    headers: list[str]
    hunks: list[_Hunk] = field(default_factory=list)
    is_binary: bool = False


def rerender(raw: str) -> str:
    """The patch without blob ids or binary contents, and with three lines of context."""
    parts = []
    for file in _parse(raw):
        parts += file.headers
        parts += [_LOST_BINARY] if file.is_binary else []
        parts += [piece for hunk in file.hunks for piece in _small_hunks(hunk)]
    return "".join(parts)


def _parse(raw: str) -> list[_File]:
    if not raw.strip():
        raise ConduitError("Can't parse an empty diff!")
    files: list[_File] = []
    for number, text in enumerate(raw.removesuffix("\n").split("\n"), 1):
        line, file = text + "\n", files[-1] if files else None
        if line.startswith("diff --git "):
            files.append(_File([line]))
        elif file and (file.is_binary or line.startswith(("Binary files ", "GIT binary patch"))):
            file.is_binary = True
        elif file and (match := _HUNK.match(line)):
            old, new = int(match[1]) - (match[2] != "0"), int(match[3]) - (match[4] != "0")
            file.hunks.append(_Hunk(old, new))
        elif file and file.hunks and line[0] in " +-":
            file.hunks[-1].lines.append(line)
        elif file and file.hunks and file.hunks[-1].lines and line[0] == "\\":
            file.hunks[-1].lines[-1] += line
        elif file and not file.hunks and line.startswith((*_HEADERS, "--- ", "+++ ")):
            file.headers.append(line)
        elif not (file and line.startswith(_DROPPED_HEADERS)):
            raise ConduitError(f"Diff Parse Exception: Expected a hunk header on line {number}.")
    return files


def _small_hunks(hunk: _Hunk) -> Iterator[str]:
    lines = hunk.lines
    spans: list[list[int]] = []
    for index in (index for index, line in enumerate(lines) if line[0] != " "):
        start, end = max(index - _CONTEXT, 0), min(index + _CONTEXT + 1, len(lines))
        if spans and start <= spans[-1][1]:
            spans[-1][1] = end
        else:
            spans.append([start, end])
    old = list(accumulate((line[0] != "+" for line in lines), initial=hunk.old_offset))
    new = list(accumulate((line[0] != "-" for line in lines), initial=hunk.new_offset))
    for start, end in spans:
        header = f"@@ -{_range(old[start], old[end])} +{_range(new[start], new[end])} @@\n"
        yield header + "".join(lines[start:end])


def _range(start: int, end: int) -> str:
    return f"{start + (end > start)},{end - start}"
