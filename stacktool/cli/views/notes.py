"""Notes on a stack, which would otherwise repeat for each PR and each lane."""

import re
from collections.abc import Iterable

from stacktool.model.words import listed

_ABOUT_ONE = re.compile(r"(?:(#\d+): )?(.*)", re.DOTALL)


def gathered(notes: Iterable[str]) -> list[str]:
    """`#1: X` and `#2: X` become `#1 and #2: X`."""
    names: dict[tuple[str, bool], list[str]] = {}
    for found in filter(None, map(_ABOUT_ONE.match, notes)):
        names.setdefault((found[2], bool(found[1])), []).append(found[1])
    return [
        f"{listed(pulls, len(pulls))}: {words}" if is_named else words
        for (words, is_named), pulls in names.items()
    ]
