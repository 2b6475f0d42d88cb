"""`if` and `else` around whole statements."""

import ast
from collections.abc import Mapping

from stacktool.revert.guards.dialect import Conditional, Dialect, FileVersions, squeezed
from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.python.binding import check_bound, free_names
from stacktool.revert.guards.python.indenting import dedented
from stacktool.revert.guards.python.outline import Outline, Statement
from stacktool.revert.guards.python.parsing import check_compiles, decode, parse, parse_condition
from stacktool.revert.guards.python.proof import PythonProof
from stacktool.revert.guards.python.versions import PythonVersions
from stacktool.revert.guards.source import Source
from stacktool.revert.guards.values import Guard, UnsoundError


class PythonDialect(Dialect):
    otherwise = "else:"
    closing = None

    def __init__(self, guard: Guard, condition: str) -> None:
        super().__init__(guard, condition)
        self._test = parse_condition(condition)

    def names(self) -> list[str]:
        return free_names(self._test)

    def opening(self, is_negated: bool) -> str:
        if not is_negated:
            return f"if {self.condition}:"
        if isinstance(self._test, ast.Name | ast.Attribute | ast.Subscript | ast.Call):
            return f"if not {self.condition}:"
        return f"if not ({self.condition}):"

    def versions(self, today: Source, reverted: Source) -> FileVersions:
        return PythonVersions(today, reverted)

    def conditionals(self, source: Source) -> list[Conditional]:
        outline, polarities, found = Outline(source), self.polarities(), []
        for statement in dict.fromkeys(outline.owners):
            opening, *clauses = (
                squeezed(source.lines[line.span.start]) for line in statement.lines
            )
            if opening in polarities and clauses in ([], [self.otherwise]):
                found.append(_conditional(outline, statement, polarities[opening]))
        return found

    def prove(self, guarded: Source, openings: Mapping[int, int], versions: FileVersions) -> None:
        assert isinstance(versions, PythonVersions)
        try:
            check_compiles(text := decode(guarded))
        except UnsoundError as error:
            check_compiles(decode(versions.today))
            raise UnsoundError("the file would not compile with both sides in it") from error
        tree = parse(text)
        proof = PythonProof(tree, openings, self._test)
        proof.check(versions.new.tree, self.guard.keeps_change, is_today=True)
        proof.check(versions.old.tree, not self.guard.keeps_change, is_today=False)
        check_bound(tree, openings, self.names())


def _conditional(outline: Outline, statement: Statement, is_negated: bool) -> Conditional:
    markers = tuple(line.span.start for line in statement.lines)
    end = statement.span.end
    middle = markers[1] if len(markers) > 1 else end
    first, second = (
        dedented(outline, span, statement.indent)
        for span in (LineSpan(markers[0] + 1, middle), LineSpan(middle + 1, end))
    )
    return Conditional(statement.span, markers, is_negated, first, second)
