"""Guards for Python: `if` and `else` around whole statements, proved on the syntax tree."""

import ast
from collections.abc import Iterator, Mapping

from stacktool.revert.guards.dialect import (
    Conditional,
    Dialect,
    FileVersions,
    mismatch,
    without_spaces,
)
from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.python.outline import (
    Outline,
    Statement,
    check_compiles,
    decode,
    dedented,
    parse,
    parse_condition,
)
from stacktool.revert.guards.python.placement import PythonVersions
from stacktool.revert.guards.python.scopes import (
    Definition,
    Function,
    FunctionScope,
    check_bound,
    free_names,
)
from stacktool.revert.guards.source import Source
from stacktool.revert.guards.values import Guard, UnguardableError, UnsoundError


class PythonDialect(Dialect):
    """Guards for Python."""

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
                without_spaces(source.lines[line.span.start]) for line in statement.lines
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


class PythonProof:
    """Resolves the guards in a module's syntax tree, and compares it with another."""

    def __init__(
        self, guarded: ast.Module, openings: Mapping[int, int], condition: ast.expr
    ) -> None:
        self._tree = guarded
        self._openings = openings
        negation = ast.UnaryOp(ast.Not(), condition)
        self._holds_on_platform = {ast.dump(condition): True, ast.dump(negation): False}
        self._line = 1  # in today's file, of the guard last met

    def check(self, expected: ast.Module, on_platform: bool, is_today: bool) -> None:
        self._line = min(self._openings.values(), default=1)
        pending: list[tuple[object, object]] = [(self._tree, expected)]
        while pending:
            ours, theirs = pending.pop()
            is_same = type(ours) is type(theirs)
            if isinstance(ours, list) and isinstance(theirs, list):
                items = list(self._resolved(ours, on_platform))
                is_same = len(items) == len(theirs)
                pending += zip(reversed(items), reversed(theirs), strict=False)
            elif is_same and isinstance(ours, ast.AST):
                is_same = self._is_read_alike(ours, theirs)
                pending += [(getattr(ours, f), getattr(theirs, f)) for f in ours._fields]
            elif is_same:
                is_same = ours == theirs
            if not is_same:
                raise UnguardableError(self._line, mismatch(is_today))

    def _resolved(self, items: list[object], on_platform: bool) -> Iterator[object]:
        for item in items:
            if isinstance(item, ast.If) and item.lineno - 1 in self._openings:
                self._line = self._openings[item.lineno - 1]
                polarity = self._holds_on_platform.get(ast.dump(item.test))
                if polarity is None:
                    raise UnguardableError(self._line, "the file's encoding lacks the condition")
                yield from item.body if polarity == on_platform else item.orelse
            else:
                yield item

    def _is_read_alike(self, ours: ast.AST, theirs: object) -> bool:
        """Compares docstrings and scopes, which Python fixes at compile time from both sides."""
        if not isinstance(ours, Definition | ast.Module):
            return True
        assert isinstance(theirs, Definition | ast.Module)
        if ast.get_docstring(ours, clean=False) != ast.get_docstring(theirs, clean=False):
            return False
        if isinstance(ours, Function) and isinstance(theirs, Function):
            last = ours.end_lineno or ours.lineno
            if any(at in self._openings for at in range(ours.lineno, last)):
                return not FunctionScope.of(ours).changes_meaning_of(FunctionScope.of(theirs))
        return True
