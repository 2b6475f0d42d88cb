"""Path patterns in gitignore's syntax, for settings and for `--path`."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from stacktool.errors import UsageError

if TYPE_CHECKING:
    from pathspec import PathSpec

# Each `*` is a backtracking point, so that a few more could make one match take minutes.
_MOST_WILDCARDS = 6
_UNUSUAL = re.compile(r"[\[\\]|\A[!/\s]*\Z|\A\s*#")


class Globs:
    """The last pattern that matches decides, and one that starts with `!` excludes."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self._patterns = tuple(patterns)
        for pattern in self._patterns:
            if len(re.findall(r"\*+", pattern)) > _MOST_WILDCARDS:
                raise _bad(pattern, f"has more than the limit of {_MOST_WILDCARDS} wildcards")
            # Only these can be malformed, and most commands have no other use for the library.
            if _UNUSUAL.search(pattern):
                _compile(pattern)

    @cached_property
    def _spec(self) -> "PathSpec[Any]":
        from pathspec import PathSpec

        return PathSpec(list(map(_compile, self._patterns)))

    def matches(self, path: str) -> bool:
        return self._spec.match_file(path)


def _compile(pattern: str) -> Any:
    from pathspec.util import lookup_pattern

    try:
        compiled: Any = lookup_pattern("gitignore")(pattern)
    except (ValueError, re.error):
        raise _bad(pattern, "is malformed") from None
    if compiled.include is None:
        raise _bad(pattern, "can match nothing")
    return compiled


def _bad(pattern: str, fault: str) -> UsageError:
    return UsageError(
        f"The path pattern {pattern!r:.80} {fault}.",
        "Write it as in .gitignore, such as kernels/** or *.cu.",
    )
