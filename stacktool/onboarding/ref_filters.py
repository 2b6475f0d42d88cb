"""The patterns with which a workflow chooses branches and tags.

They are neither globs nor regular expressions: `*` stops at a slash and `**` does not, while `?`
and `+` repeat what stands before them.
"""

import re
from collections.abc import Iterable

_ATOM = re.compile(r"(\*\*|\*)|(\\.|\[(?:[A-Za-z0-9](?:-[A-Za-z0-9])?)+\]|.)([?+]?)", re.DOTALL)


def selects(patterns: Iterable[str], name: str) -> bool:
    """The last pattern that matches decides, and one that starts with `!` excludes."""
    is_selected = False
    for pattern in patterns:
        if matches(pattern.removeprefix("!"), name):
            is_selected = not pattern.startswith("!")
    return is_selected


def matches(pattern: str, name: str) -> bool:
    # Every way to match is followed at once, so that no pattern can take long.
    ends = {0}
    for stars, atom, repeat in _ATOM.findall(pattern):
        reached = set(ends) if stars or repeat == "?" else set()
        for place, character in enumerate(name):
            may_go_on = place in ends or (place in reached and (stars or repeat == "+"))
            if may_go_on and _accepts(stars or atom, character):
                reached.add(place + 1)
        if not (ends := reached):
            return False
    return len(name) in ends


def _accepts(atom: str, character: str) -> bool:
    if atom in ("*", "**"):
        return atom == "**" or character != "/"
    if atom.startswith("[") and atom != "[":
        spans = re.findall(r"(\w)(?:-(\w))?", atom)
        return any(first <= character <= (last or first) for first, last in spans)
    return character == atom[-1]
