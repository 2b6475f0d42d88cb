"""Where an `if` can stand in both versions of a Python file."""

import re
from collections.abc import Sequence

from stacktool.revert.guards.dialect import FileVersions, outline_both
from stacktool.revert.guards.hunk import GuardHunk, LineSpan
from stacktool.revert.guards.python.outline import Outline, Statement, indented
from stacktool.revert.guards.python.scopes import Function
from stacktool.revert.guards.source import Source
from stacktool.revert.guards.values import UnsoundError

# These work only in a file's first two lines.
_HEADER = re.compile(r"#!|[ \t\f]*#.*?coding[:=]")


class PythonVersions(FileVersions):
    """Both versions of a Python file."""

    def __init__(self, today: Source, reverted: Source) -> None:
        super().__init__(today, reverted)
        self.new, self.old = outline_both(Outline, today, reverted)
        steps = self.new.indent_steps or self.old.indent_steps
        self._step = steps.most_common(1)[0][0] if steps else "    "
        self._clashes: dict[tuple[Statement, Statement], bool] = {}

    def needed(self, hunk: GuardHunk) -> GuardHunk:
        sides = (self.new, hunk.today), (self.old, hunk.reverted)
        runs = [outline.statements_over(span) for outline, span in sides]
        whole = [
            span.covering(run[0].span).covering(run[1].span) if run else span
            for (_, span), run in zip(sides, runs, strict=True)
        ]
        firsts = [run[0] for run in runs if run]
        if not firsts or whole != [hunk.today, hunk.reverted]:
            return hunk.over(*whole)

        depth = max(first.depth for first in firsts)
        new, old = (outline.around(span.start, depth) for outline, span in sides)
        if len({(first.depth, first.indent) for first in firsts}) > 1 or len(new) != len(old):
            return _over_innermost(hunk, new, old)
        for outline, span in sides:
            following = outline.statement_from(span.start)
            if following and following.must_lead:
                if following.parent is None:
                    raise UnsoundError(f"{following.must_lead} has to come first, outside any `if`")
                return _over_innermost(hunk, new, old)
        new, old = _scopes(new), _scopes(old)
        if new and old and self._changes_scope(hunk, new[0], old[0]):
            return _over_innermost(hunk, new, old)
        return hunk

    def keeps_apart(self, gap: LineSpan) -> bool:
        # With no code between them, the first guard could capture the second in its block.
        return gap.size > 0 and self.new.code_in(gap) is not None

    def guarded_part(self, hunk: GuardHunk) -> GuardHunk:
        return hunk.over(
            _code_and_comments(self.new, hunk.today), _code_and_comments(self.old, hunk.reverted)
        )

    def sides(self, hunk: GuardHunk) -> tuple[list[str], list[str]]:
        indent = self.indent(hunk, ())
        return (
            indented(self.new, hunk.today, indent, self._step),
            indented(self.old, hunk.reverted, indent, self._step),
        )

    def indent(self, hunk: GuardHunk, body: Sequence[str]) -> str:
        run = self.new.statements_over(hunk.today) or self.old.statements_over(hunk.reverted)
        assert run
        return run[0].indent

    def _changes_scope(self, hunk: GuardHunk, new: Statement, old: Statement) -> bool:
        """A `yield`, a `global` or an assignment has its effect even on the side not taken."""
        for statement, (start, end) in (new, hunk.today), (old, hunk.reverted):
            if any(start <= at < end for at in statement.scope.declaration_lines):
                return True
        if (new, old) not in self._clashes:
            self._clashes[new, old] = new.scope.changes_meaning_of(
                old.scope
            ) or old.scope.changes_meaning_of(new.scope)
        return self._clashes[new, old]


def _scopes(around: list[Statement]) -> list[Statement]:
    """Outside every function, names are looked up as the code runs and nothing is fixed early."""
    definitions = [statement for statement in around if statement.definition]
    return definitions if any(isinstance(each.definition, Function) for each in definitions) else []


def _over_innermost(hunk: GuardHunk, new: list[Statement], old: list[Statement]) -> GuardHunk:
    """Takes in the enclosing statement, on the side where that lies deeper or on both."""
    if not new and not old:
        raise UnsoundError("its indentation cannot be matched")
    return hunk.over(
        hunk.today.covering(new[0].span) if len(new) >= len(old) else hunk.today,
        hunk.reverted.covering(old[0].span) if len(old) >= len(new) else hunk.reverted,
    )


def _code_and_comments(outline: Outline, span: LineSpan) -> LineSpan:
    """The code in the span, with the comments above it."""
    lines, start = outline.source.lines, span.start
    for at in range(start, min(span.end, 2)):
        if _HEADER.match(lines[at]) and not outline.code_in(LineSpan(0, at + 1)):
            start = at + 1
    code = outline.code_in(span)
    if code is None:
        return LineSpan(start, start)
    while lines[start].isspace():
        start += 1
    return LineSpan(start, code.end)
