"""`#if`, `#else` and `#endif`, proved byte for byte."""

import re
from collections.abc import Mapping

from stacktool.revert.guards.cpp.condition import names_in
from stacktool.revert.guards.cpp.outline import outline
from stacktool.revert.guards.dialect import (
    Conditional,
    Dialect,
    FileVersions,
    mismatch,
    outline_both,
    resolved,
)
from stacktool.revert.guards.nesting import NestedVersions
from stacktool.revert.guards.source import Source, without_ending
from stacktool.revert.guards.values import UnguardableError, UnsoundError

# A bare macro gets parentheses too: it may expand to `a || b`.
_ONE_TERM = re.compile(r"defined\s*\(\s*\w+\s*\)|defined\s+\w+")


class CppDialect(Dialect):
    otherwise = "#else"
    closing = "#endif"

    def names(self) -> list[str]:
        return names_in(self.condition)

    def opening(self, is_negated: bool) -> str:
        if not is_negated:
            return f"#if {self.condition}"
        if _ONE_TERM.fullmatch(self.condition):
            return f"#if !{self.condition}"
        return f"#if !({self.condition})"

    def versions(self, today: Source, reverted: Source) -> FileVersions:
        return NestedVersions(today, reverted, outline_both(outline, today, reverted))

    def conditionals(self, source: Source) -> list[Conditional]:
        return list(outline(source).conditionals(source.lines, self.polarities()))

    def prove(self, guarded: Source, openings: Mapping[int, int], versions: FileVersions) -> None:
        found = {each.span.start: each for each in self.conditionals(guarded)}
        for at, line in openings.items():
            if at not in found:
                raise UnguardableError(line, "the preprocessor would not see a guard here")
        guards = [found[at] for at in openings]
        for is_today, expected in (True, versions.today), (False, versions.reverted):
            lines = resolved(guarded.lines, guards, is_today == self.guard.keeps_change)
            if without_ending("".join(lines)) != without_ending("".join(expected.lines)):
                raise UnsoundError(mismatch(is_today))
