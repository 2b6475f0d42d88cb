"""Resolves the guards in a module's syntax tree, and compares it with another."""

import ast
from collections.abc import Iterator, Mapping

from stacktool.revert.guards.dialect import mismatch
from stacktool.revert.guards.python.scopes import Definition, Function, FunctionScope
from stacktool.revert.guards.values import UnguardableError


class PythonProof:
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
        """What Python settles before it runs anything, and so with both sides in view."""
        if not isinstance(ours, Definition | ast.Module):
            return True
        assert isinstance(theirs, Definition | ast.Module)
        if ast.get_docstring(ours, clean=False) != ast.get_docstring(theirs, clean=False):
            return False
        if isinstance(ours, Function) and isinstance(theirs, Function):
            last = ours.end_lineno or ours.lineno
            if any(at in self._openings for at in range(ours.lineno, last)):
                return not FunctionScope.of(ours).disturbs(FunctionScope.of(theirs))
        return True
