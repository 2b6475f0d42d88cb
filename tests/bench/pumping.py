"""Finds the product's regular expressions, and builds hostile texts from each one's own pieces."""

import ast
import importlib
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from re import _compiler, _parser
from typing import NamedTuple

import stacktool

_PACKAGE = Path(stacktool.__file__).parent
_ANCHORED = {"match", "fullmatch"}
_METHODS = {*_ANCHORED, "search", "findall", "finditer", "split", "sub", "subn"}
_CHARACTERS = [*" a0\n-./:@A#<>\"'`[(\\=_\t!*", *map(chr, range(256)), "\u2013", "\u2018"]
_REPEATS = (_parser.MAX_REPEAT, _parser.MIN_REPEAT, _parser.POSSESSIVE_REPEAT)
_MOST_PATHS = 24


class Expression(NamedTuple):
    place: str
    compiled: re.Pattern
    method: str

    def run(self, text):
        is_bytes = isinstance(self.compiled.pattern, bytes)
        getattr(self.compiled, self.method)(text.encode() if is_bytes else text)


class Pump(NamedTuple):
    name: str
    text_of: Callable[[int], str]  # of about that many characters


def expressions() -> Iterator[Expression | str]:
    """Each with the costliest way it is used, or only its place if it is built at run time."""
    paths = (path for path in _PACKAGE.rglob("*.py") if "sandbox" not in path.parts)
    sources = {path: path.read_text() for path in sorted(paths)}
    everywhere = "".join(sources.values())
    for path, source in sources.items():
        if not re.search(r"\bre\.", source):
            continue
        name, nodes = path.relative_to(_PACKAGE.parent), list(ast.walk(ast.parse(source)))
        module = ".".join(name.with_suffix("").parts)
        names = {n.value: ast.unparse(n.targets[0]) for n in nodes if isinstance(n, ast.Assign)}
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            callee = ast.unparse(call.func)
            if callee == "re.compile":
                users = source if names.get(call, "_").startswith("_") else everywhere
                used = set(re.findall(rf"\b{re.escape(names.get(call, '?'))}\.(\w+)", users))
            elif callee.startswith("re.") and callee[3:] in _METHODS:
                used = {callee[3:]}
            else:
                continue
            method = min(used) if used and used <= _ANCHORED else "findall"
            yield _expression(f"{name}:{call.lineno}", call, module, method)


def _expression(place, call, module, method):
    flags = [node for node in ast.walk(call) if re.fullmatch(r"re\.[A-Z]+", ast.unparse(node))]
    words = f"re.compile({ast.unparse(call.args[0])}, {'|'.join(['0', *map(ast.unparse, flags)])})"
    scope = {} if isinstance(call.args[0], ast.Constant) else vars(importlib.import_module(module))
    try:
        return Expression(place, eval(words, {**scope, "re": re}), method)
    except NameError:
        return place


def pumps_of(compiled) -> Iterator[Pump]:
    """Go some way into a match, repeat the last few steps, then make the match fail."""
    tree, seen = _parser.parse(compiled.pattern, compiled.flags), set()
    for path in _paths(tree, tree.state):
        for stop in range(1, len(path) + 1):
            for start in {0, *range(max(stop - 3, 0), stop)}:
                lead, part = "".join(path[:start]), "".join(path[start:stop])
                parts = (part, f"{part}\n", f"{part} ") if not start else (part,)
                seen.update((lead, each) for each in parts if part)
    for lead, part in sorted(seen):
        for end in ("\0!", "\n\0!"):
            yield repeating(lead, part, end)


def repeating(lead, part, end=""):
    return Pump(f"{lead!r:.50} + {part!r:.50} * n", lambda size: lead + fill(part, size) + end)


def in_halves(one, other):
    name = f"{one!r:.50} * n + {other!r:.50} * n"
    return Pump(name, lambda size: fill(one, size // 2) + fill(other, size // 2))


def fill(part, size):
    """`§` counts up, since distinct values are what makes a list slow to search."""
    if "§" not in part:
        return part * (size // len(part) + 1)
    count = size // len(part.replace("§", "1234")) + 1
    return "".join(part.replace("§", str(number)) for number in range(1, count + 1))


def _paths(nodes, state):
    """Ways through an expression as lists of steps, which between them take each branch."""
    paths = [[]]
    for kind, value in nodes:
        ways = _ways(kind, value, state)[:_MOST_PATHS]
        count = max(len(paths), len(ways))
        paths = [paths[n % len(paths)] + ways[n % len(ways)] for n in range(count)]
    return [_with_literals_joined(path) for path in paths]


class _Literal(str):
    pass


def _with_literals_joined(path):
    steps = []
    for step in path:
        if steps and type(step) is type(steps[-1]) is _Literal:
            step = _Literal(steps.pop() + step)
        steps.append(step)
    return steps


def _ways(kind, value, state):
    if kind is _parser.LITERAL:
        return [[_Literal(chr(value))]]
    if kind in (_parser.IN, _parser.ANY, _parser.NOT_LITERAL):
        one = _compiler.compile(_parser.SubPattern(state, [(kind, value)]))
        is_bytes = not state.flags & (re.UNICODE | re.ASCII)
        fitting = (c for c in _CHARACTERS if one.match(c.encode() if is_bytes else c))
        return [[character] for character in list(dict.fromkeys(fitting))[:6]] or [[]]
    if kind in _REPEATS:
        least, _, inner = value
        ways = [list(map(str.__str__, way)) for way in _paths(inner, state)]
        return [["".join(way) * (least - 1), *way] if least > 1 else way for way in ways]
    if kind is _parser.BRANCH:
        return [way for branch in value[1] for way in _paths(branch, state)]
    if kind is _parser.SUBPATTERN:
        return _paths(value[-1], state)
    if kind is _parser.ATOMIC_GROUP:
        return _paths(value, state)
    return _paths(value[1], state) if kind is _parser.ASSERT else [[]]
