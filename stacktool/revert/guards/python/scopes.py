"""Python's scopes: what a function binds, and whether a condition's names are bound at a guard."""

import ast
import builtins
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from stacktool.revert.guards.values import ConditionError

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_INNER_FIELDS: dict[type[ast.AST], str] = {
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda], "body"),
    ast.comprehension: "target",
}


@dataclass(frozen=True)
class FunctionScope:
    """What Python decides about a function from all its statements, even those that never run."""

    local: frozenset[str]
    declared: frozenset[str]  # global or nonlocal
    declaration_lines: tuple[int, ...]
    mentioned: frozenset[str]  # in nested scopes too
    is_generator: bool

    @classmethod
    def of(cls, definition: Definition) -> "FunctionScope":
        own = list(own_nodes(definition.body))
        declarations = [node for node in own if isinstance(node, ast.Global | ast.Nonlocal)]
        declared = frozenset(name for node in declarations for name in node.names)
        everything = (node for statement in definition.body for node in ast.walk(statement))
        return cls(
            frozenset(parameters(definition) | bound_by(own)) - declared,
            declared,
            tuple(node.lineno - 1 for node in declarations),
            frozenset(node.id for node in everything if isinstance(node, ast.Name)),
            any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own),
        )

    def changes_meaning_of(self, other: "FunctionScope") -> bool:
        """Whether this scope's statements, added to the other, would change what it means."""
        captured = (self.local - other.local) | (self.declared - other.declared)
        return bool(captured & other.mentioned) or self.is_generator > other.is_generator


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes that are evaluated in the roots' own scope."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        skipped = _INNER_FIELDS.get(type(node))
        for field, value in ast.iter_fields(node):
            if field != skipped:
                children = value if isinstance(value, list) else [value]
                pending += (child for child in children if isinstance(child, ast.AST))


def bound_by(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str | None] = set()
    for node in nodes:
        if isinstance(node, ast.Name):
            names.add(None if isinstance(node.ctx, ast.Load) else node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(node, Definition | ast.ExceptHandler | ast.MatchAs | ast.MatchStar):
            names.add(node.name)
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
    return set(filter(None, names))


def parameters(definition: Definition) -> set[str]:
    if isinstance(definition, ast.ClassDef):
        return set()
    return {node.arg for node in ast.iter_child_nodes(definition.args) if isinstance(node, ast.arg)}


_Names = frozenset[str]
# `_` is among the builtins only at a prompt, or after gettext has put it there.
_PREDEFINED = frozenset(dir(builtins)) - {"_"} | {"__file__"}
_EXITS = ast.Return | ast.Raise | ast.Continue | ast.Break


def free_names(expression: ast.expr) -> list[str]:
    """The names that the file must bind. Attributes are left out: a missing one raises."""
    nodes = list(ast.walk(expression))
    own = bound_by(nodes) | {node.arg for node in nodes if isinstance(node, ast.arg)}
    names = sorted((node.col_offset, node.id) for node in nodes if isinstance(node, ast.Name))
    return [name for _, name in names if name not in own and name not in _PREDEFINED]


def check_bound(guarded: ast.Module, openings: Mapping[int, int], names: Sequence[str]) -> None:
    if names:
        _BindingFlow(frozenset(names), openings).follow(guarded.body, frozenset())


class _BindingFlow:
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
                _BindingFlow(self._names, self._openings).follow(function.body, inherited | given)

    def _block(self, body: list[ast.stmt], bound: _Names) -> _Names:
        for statement in body:
            bound = self._statement(statement, bound)
        return bound

    def _branch(self, body: list[ast.stmt], bound: _Names) -> _Names:
        """A branch that exits puts no limit on what is bound below it."""
        bound = self._block(body, bound)
        return self._names if body and isinstance(body[-1], _EXITS) else bound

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
