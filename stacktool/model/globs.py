"""Path patterns in gitignore's syntax, for settings and for `--path`."""

import re
from collections.abc import Iterable

from stacktool.errors import UsageError

# Each `*` is a backtracking point, so that a few more could make one match take minutes.
_MOST_WILDCARDS = 6
_WILDCARD = re.compile(r"\*+")


class Globs:
    """The last pattern that matches decides, and one that starts with `!` excludes."""

    def __init__(self, patterns: Iterable[str]) -> None:
        from pathspec import PathSpec
        from pathspec.util import lookup_pattern

        try:
            compile_pattern = lookup_pattern("gitignore")
        except KeyError:  # Its name before pathspec 1.0.
            compile_pattern = lookup_pattern("gitwildmatch")
        compiled = []
        for pattern in patterns:
            if len(_WILDCARD.findall(pattern)) > _MOST_WILDCARDS:
                raise _bad(pattern, f"has more than the limit of {_MOST_WILDCARDS} wildcards")
            try:
                compiled.append(compile_pattern(pattern))
            except (ValueError, re.error):
                raise _bad(pattern, "is malformed") from None
            if compiled[-1].include is None:
                raise _bad(pattern, "can match nothing")
        self._spec = PathSpec(compiled)

    def matches(self, path: str) -> bool:
        return self._spec.match_file(path)


def _bad(pattern: str, fault: str) -> UsageError:
    return UsageError(
        f"The path pattern {pattern!r:.80} {fault}.",
        "Write it as in .gitignore, such as kernels/** or *.cu.",
    )
