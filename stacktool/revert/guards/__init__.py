"""Guards put today's code on one side of a condition and the reverted code on the other."""

import re
from difflib import SequenceMatcher

from stacktool.revert.guards.values import (
    ConditionError,
    Guard,
    Guarded,
    Region,
    Syntax,
    UnguardableError,
)

__all__ = [
    "ConditionError",
    "Guard",
    "Guarded",
    "Region",
    "Syntax",
    "UnguardableError",
    "apply_guard",
    "condition_names",
    "detect_syntax",
    "remove_guard",
]


def detect_syntax(path: str, content: bytes) -> Syntax | None:
    if b"\0" in content:
        return None
    if re.search(rb"\{%-?\s*end", content):
        return Syntax.JINJA
    if path.endswith(".py"):
        return Syntax.PYTHON
    return Syntax.CPP if path.endswith((".c", ".h", ".cc", ".cpp", ".cu", ".cuh")) else None


def apply_guard(today: bytes, reverted: bytes, guard: Guard) -> Guarded:
    if guard.syntax is Syntax.PYTHON:
        raise UnguardableError(1, "Python guards are not supported")
    form = "#{}\n" if guard.syntax is Syntax.CPP else "{{%- {} %}}\n"
    new, old = today.splitlines(True), reverted.splitlines(True)
    lines, regions = list[bytes](), []
    for kind, start, end, old_start, old_end in SequenceMatcher(None, new, old).get_opcodes():
        if kind == "equal":
            lines += new[start:end]
            continue
        sides = [new[start:end], old[old_start:old_end]]
        first, second = sides if guard.keeps_change else sides[::-1]
        lines += [form.format(f"if {guard.condition}").encode(), *first]
        lines += [form.format("else").encode(), *second, form.format("endif").encode()]
        regions.append(Region(start + 1, end, False))
    return Guarded(b"".join(lines), tuple(regions))


def condition_names(syntax: Syntax, condition: str) -> list[str]:
    keywords = {"defined", "not", "and", "or", "is", "None"}
    return [name for name in re.findall(r"\b[A-Za-z_]\w*", condition) if name not in keywords]


def remove_guard(
    guarded: bytes, before_guarding: bytes, as_guarded: bytes, guard: Guard
) -> bytes | None:
    return before_guarding if guarded == as_guarded else None
