"""What Python decides about a function from all its statements, even those that never run."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

Function = ast.FunctionDef | ast.AsyncFunctionDef
Definition = Function | ast.ClassDef

_INNER_FIELDS: dict[type[ast.AST], str] = {
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda], "body"),
    ast.comprehension: "target",
}


@dataclass(frozen=True)
class FunctionScope:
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

    def disturbs(self, other: "FunctionScope") -> bool:
        """Whether this scope's statements, added to the other, would change what it means."""
        captured = (self.local - other.local) | (self.declared - other.declared)
        return bool(captured & other.mentioned) or self.is_generator > other.is_generator


def own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Those evaluated in the roots' own scope."""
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
