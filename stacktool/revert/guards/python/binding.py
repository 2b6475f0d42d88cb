"""Whether the names in a condition are sure to be bound wherever a guard stands."""

import ast
import builtins
from collections.abc import Mapping, Sequence

from stacktool.revert.guards.python.scopes import (
    Function,
    FunctionScope,
    bound_by,
    own_nodes,
    parameters,
)
from stacktool.revert.guards.values import ConditionError

_Names = frozenset[str]
# `_` is among the builtins only at a prompt, or after gettext has put it there.
_PREDEFINED = frozenset(dir(builtins)) - {"_"} | {"__file__"}
_LEAVES = ast.Return | ast.Raise | ast.Continue | ast.Break


def free_names(expression: ast.expr) -> list[str]:
    """Those that the file has to bind. Attributes are left out: a missing one fails aloud."""
    nodes = list(ast.walk(expression))
    own = bound_by(nodes) | {node.arg for node in nodes if isinstance(node, ast.arg)}
    names = sorted((node.col_offset, node.id) for node in nodes if isinstance(node, ast.Name))
    return [name for _, name in names if name not in own and name not in _PREDEFINED]


def check_bound(guarded: ast.Module, openings: Mapping[int, int], names: Sequence[str]) -> None:
    if names:
        _Flow(frozenset(names), openings).follow(guarded.body, frozenset())


class _Flow:
    """Follows the paths through one scope, keeping those of the names that every path binds."""

    def __init__(self, names: _Names, openings: Mapping[int, int]) -> None:
        self._names = names
        self._openings = openings
        self._functions: list[tuple[Function, _Names]] = []  # with what was bound above each

    def follow(self, body: list[ast.stmt], bound: _Names) -> None:
        at_end = self._block(body, bound)
        # A function is taken to be called once the scope around it has run.
        for function, above in self._functions:
            last = function.end_lineno or function.lineno
            if any(at in self._openings for at in range(function.lineno, last)):
                inherited = (above | at_end) - FunctionScope.of(function).local
                given = self._names & parameters(function)
                _Flow(self._names, self._openings).follow(function.body, inherited | given)

    def _block(self, body: list[ast.stmt], bound: _Names) -> _Names:
        for statement in body:
            bound = self._statement(statement, bound)
        return bound

    def _branch(self, body: list[ast.stmt], bound: _Names) -> _Names:
        """One that leaves puts no limit on what is bound below it."""
        bound = self._block(body, bound)
        return self._names if body and isinstance(body[-1], _LEAVES) else bound

    def _statement(self, node: ast.stmt, bound: _Names) -> _Names:
        match node:
            case ast.If():
                return self._conditional(node, bound)
            case ast.Try() | ast.TryStar():
                after = self._branch(node.orelse, self._branch(node.body, bound))
                for handler in node.handlers:
                    after &= self._branch(handler.body, bound | self._names & {handler.name})
                return after | self._block(node.finalbody, bound)
            case ast.With() | ast.AsyncWith():
                return self._block(node.body, bound | self._bindings(*node.items))
            case ast.For() | ast.AsyncFor() | ast.While():
                head = node.test if isinstance(node, ast.While) else node.target
                self._block(node.body, bound | self._bindings(head))
                return bound & self._block(node.orelse, bound)
            case ast.Match():
                for case in node.cases:
                    self._block(case.body, bound | self._bindings(case.pattern))
                return bound
            case ast.ClassDef():
                # Its body runs at once, and its methods do not see its names.
                known = len(self._functions)
                self._block(node.body, bound)
                self._functions[known:] = [(method, bound) for method, _ in self._functions[known:]]
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                self._functions.append((node, bound))
            case ast.Delete():
                return bound - self._bindings(node)
            case ast.AnnAssign(value=None):
                return bound
        return bound if bound == self._names else bound | self._bindings(node)

    def _conditional(self, node: ast.If, bound: _Names) -> _Names:
        after = self._names
        while True:  # A long chain of `elif` would overflow the stack.
            line = self._openings.get(node.lineno - 1)
            if line is not None and (missing := self._names - bound):
                raise ConditionError(f"`{min(missing)}` may be unbound at line {line}")
            bound |= self._bindings(node.test)
            after &= self._branch(node.body, bound)
            if len(node.orelse) != 1 or not isinstance(node.orelse[0], ast.If):
                return after & self._branch(node.orelse, bound)
            node = node.orelse[0]

    def _bindings(self, *nodes: ast.AST) -> _Names:
        return self._names & bound_by(own_nodes(nodes))
