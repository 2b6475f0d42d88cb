"""How much of a change a later commit took back, judged by the two diffs."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

_GUARD = re.compile(
    r"#\s*(?:if|ifdef|ifndef|elif)\b|\{%[-+]?\s*(?:el)?if\b|if\s*\(|if\b.*[:{]$|if constexpr\b"
)
_WORD = re.compile(r"\w")


@dataclass(frozen=True)
class Hunk:
    """Without context, and with each line stripped, since a guard may indent what it wraps."""

    old_start: int
    new_start: int
    removed: tuple[str, ...]
    added: tuple[str, ...]

    @property
    def gained(self) -> Counter[str]:
        return _meaningful(self.added) - _meaningful(self.removed)

    @property
    def lost(self) -> Counter[str]:
        return _meaningful(self.removed) - _meaningful(self.added)


# Hunks by path. A binary file or a change of mode has none.
Patch = Mapping[str, Sequence[Hunk]]


@dataclass(frozen=True)
class Extent:
    """Counts of the change's hunks. The rest had been overwritten by commits in between."""

    hunks: int
    undone: int
    standing: int
    guarded: int  # among the standing
    is_related: bool  # whether the later commit touches the change at all
    reverted_paths: Sequence[str] = ()
    standing_paths: Sequence[str] = ()
    guards: Sequence[tuple[str, int, str]] = ()  # path, line number and text


def is_guard(line: str) -> bool:
    return _GUARD.match(line) is not None


def gained(hunks: Iterable[Hunk]) -> Counter[str]:
    total: Counter[str] = Counter()
    for hunk in hunks:
        total += hunk.gained
    return total


def lost(hunks: Iterable[Hunk]) -> Counter[str]:
    return gained(Hunk(0, 0, hunk.added, hunk.removed) for hunk in hunks)


def exact_inverse(change: Patch, revert: Patch) -> Extent | None:
    """The usual case, which needs no file to be read."""
    for path, hunks in change.items():
        if (
            path not in revert
            or gained(hunks) - lost(revert[path])
            or lost(hunks) - gained(revert[path])
        ):
            return None
    count = sum(len(hunks) or 1 for hunks in change.values())
    return Extent(count, count, 0, 0, bool(change), list(change))


def measure(
    change: Patch, revert: Patch, before: Mapping[str, str | None], after: Mapping[str, str | None]
) -> Extent:
    """`before` has the files as the change found them, `after` as the revert left them."""
    total = undone = standing = guarded = 0
    reverted_paths, standing_paths, guards = [], [], list[tuple[str, int, str]]()
    for path, hunks in change.items():
        total += len(hunks) or 1
        if not any(hunk.gained or hunk.lost for hunk in hunks):
            # Binary, a mode or whitespace: all that can be told is whether it was touched.
            gone, stays, is_touched = len(hunks) or 1, 0, True
            if path not in revert:
                gone, stays, is_touched = 0, gone * (after[path] is not None), False
        else:
            gone, stays, is_touched = _fates(hunks, revert.get(path), before[path], after[path])
        found = _guards(path, hunks, revert.get(path, ())) if stays else []
        undone, standing, guarded = undone + gone, standing + stays, guarded + stays * bool(found)
        guards += found
        reverted_paths += [path] * (is_touched or bool(found))
        standing_paths += [path] * (stays > 0 and not found)
    is_related = bool(reverted_paths)
    return Extent(
        total, undone, standing, guarded, is_related, reverted_paths, standing_paths, guards
    )


def _fates(
    hunks: Sequence[Hunk], revert: Sequence[Hunk] | None, before: str | None, after: str | None
) -> tuple[int, int, bool]:
    """How many hunks are undone, how many stand, and whether any line went back."""
    taken_out, put_back = lost(revert or ()), gained(revert or ())
    was, now = (_meaningful(map(str.strip, (text or "").split("\n"))) for text in (before, after))
    is_touched = bool(gained(hunks) & taken_out or lost(hunks) & put_back)
    undone = standing = 0
    for hunk in hunks:
        if added := hunk.gained:
            left, taken_out = added - taken_out, taken_out - added
            stands = any(now[line] > (was[line] if revert else 0) for line in left)
        else:
            left, put_back = hunk.lost - put_back, put_back - hunk.lost
            stands = after is not None or before is not None
            stands = stands and any(now[line] < was[line] for line in left)
        standing += stands
        undone += not left and revert is not None
    return undone, standing, is_touched


def _guards(
    path: str, change: Sequence[Hunk], revert: Sequence[Hunk]
) -> list[tuple[str, int, str]]:
    restored = lost(change)
    return [
        (path, hunk.new_start + offset, line)
        for hunk in revert
        for offset, line in enumerate(hunk.added)
        if is_guard(line) and hunk.gained[line] > restored[line]
    ]


def _meaningful(lines: Iterable[str]) -> Counter[str]:
    """A lone brace or a blank line could belong to anything."""
    return Counter(line for line in lines if _WORD.search(line))
