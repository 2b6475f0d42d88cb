"""Parsing a Python file into statements with their lines, and re-indenting those lines."""

import ast
import sys
import tokenize
import warnings
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from importlib.util import decode_source
from io import StringIO
from typing import NamedTuple

from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.python.scopes import Definition, FunctionScope
from stacktool.revert.guards.source import Source, indent_of
from stacktool.revert.guards.values import ConditionError, UnsoundError


def decode(source: Source) -> str:
    """By the file's own coding line."""
    with _reading():
        return decode_source(source.bom + "".join(source.lines).encode("utf-8", "surrogateescape"))


def parse(text: str) -> ast.Module:
    with _reading():
        return ast.parse(text)


def check_compiles(text: str) -> None:
    """The compiler has rules that the parser lacks, such as `global` before use. Nothing runs."""
    with _reading():
        compile(text, "<guarded>", "exec", dont_inherit=True)


def parse_condition(condition: str) -> ast.expr:
    try:
        # One that parses both bare and in parentheses has no comment and no stray bracket.
        parse(f"if ({condition}): pass")
        (statement,) = parse(f"if {condition}: pass").body
    except UnsoundError as error:
        raise ConditionError("it is not a Python expression") from error
    assert isinstance(statement, ast.If)
    effects = ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await
    if any(isinstance(node, effects) for node in ast.walk(statement.test)):
        raise ConditionError("it must not assign, yield or await")
    return statement.test


@contextmanager
def _reading() -> Iterator[None]:
    python = f"Python {sys.version_info.major}.{sys.version_info.minor}"
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except SyntaxError as error:
        place = f"line {error.lineno}" if error.lineno else "the file"
        problem = f"{python}, which runs stacktool, cannot parse {place} ({error.msg})"
        raise UnsoundError(f"{problem}; newer syntax needs a newer Python") from error
    except (ValueError, LookupError) as error:
        raise UnsoundError("the file is not in the encoding that it declares") from error
    except (RecursionError, MemoryError) as error:
        raise UnsoundError(f"the file is nested too deeply for {python}") from error


_CLAUSES = {"elif", "else", "except", "finally"}
_NOT_CODE = {tokenize.COMMENT, tokenize.NL, tokenize.ENDMARKER}


class LogicalLine(NamedTuple):
    """A line as Python's tokenizer sees it, which may span several physical ones."""

    span: LineSpan
    depth: int
    keyword: str  # its first token


@dataclass(eq=False)
class Statement:
    """A statement with its decorators, clauses and blocks. Several on one line count as one."""

    span: LineSpan
    depth: int
    indent: str
    parent: "Statement | None"
    suite: int  # tells the blocks of one parent apart
    lines: list[LogicalLine]  # those at its own depth
    definition: Definition | None = None
    must_lead: str | None = None  # what it is, if nothing may stand above or around it

    @property
    def is_case(self) -> bool:
        return self.parent is not None and self.parent.lines[0].keyword == "match"

    @cached_property
    def scope(self) -> FunctionScope:
        assert self.definition
        return FunctionScope.of(self.definition)

    def ancestry(self) -> Iterator["Statement"]:
        statement: Statement | None = self
        while statement:
            yield statement
            statement = statement.parent


class Outline:
    """A Python file's statements, by the lines that they take."""

    def __init__(self, source: Source) -> None:
        text = decode(source)
        self.tree = parse(text)
        self.source = source
        self.inside_strings: set[int] = set()  # lines that begin within a string
        self.indent_steps: Counter[str] = Counter()
        try:
            self._lines = list(self._logical_lines(text))
        except (tokenize.TokenError, SyntaxError) as error:
            raise UnsoundError("Python's tokenizer cannot read the file") from error
        self._starts = [line.span.start for line in self._lines]
        self._ends = [line.span.end for line in self._lines]
        self.owners = list(self._owners())  # for each logical line
        self._annotate()

    def code_in(self, span: LineSpan) -> LineSpan | None:
        """From the first logical line that the span touches to the last."""
        first, last = self._touched(span)
        return LineSpan(self._starts[first], self._ends[last]) if first <= last else None

    def statements_over(self, span: LineSpan) -> tuple[Statement, Statement] | None:
        """The first and the last of the least run of whole statements that has the span's code."""
        first, last = self._touched(span)
        if first > last:
            return None
        top, bottom = self.owners[first], self.owners[last]
        while top.suite != bottom.suite or top.is_case:
            depth = max(top.depth, bottom.depth)
            top, bottom = (s.parent if s.parent and s.depth == depth else s for s in (top, bottom))
        return top, bottom

    def statement_from(self, boundary: int) -> Statement | None:
        at = bisect_right(self._ends, boundary)
        return self.owners[at] if at < len(self.owners) else None

    def around(self, boundary: int, depth: int) -> list[Statement]:
        """What would enclose a statement of this depth if it stood here, innermost first."""
        at = bisect_right(self._ends, boundary) - 1
        return (
            [each for each in self.owners[at].ancestry() if each.depth < depth] if at >= 0 else []
        )

    def _touched(self, span: LineSpan) -> tuple[int, int]:
        return bisect_right(self._ends, span.start), bisect_left(self._starts, span.end) - 1

    def _logical_lines(self, text: str) -> Iterator[LogicalLine]:
        indents, first, open_strings = [""], None, []
        for token in tokenize.generate_tokens(StringIO(text).readline):
            if token.type == tokenize.INDENT:
                self.indent_steps[token.string.removeprefix(indents[-1])] += 1
                indents.append(token.string)
            elif token.type == tokenize.DEDENT:
                indents.pop()
            elif token.type == tokenize.NEWLINE:
                if first:
                    yield LogicalLine(
                        LineSpan(first.start[0] - 1, token.end[0]), len(indents) - 1, first.string
                    )
                first = None
            elif token.type not in _NOT_CODE:
                first = first or token
                # From Python 3.12 on, an f-string comes as several tokens.
                kind = tokenize.tok_name[token.type]
                if kind.endswith(("STRING", "STRING_START")):
                    open_strings.append(token.start[0])
                if kind.endswith(("STRING", "STRING_END")):
                    self.inside_strings.update(range(open_strings.pop(), token.end[0]))

    def _owners(self) -> Iterator[Statement]:
        stack: list[Statement] = []
        for line in self._lines:
            del stack[line.depth + 1 :]
            if len(stack) > line.depth and (
                line.keyword in _CLAUSES or stack[-1].lines[-1].keyword == "@"
            ):
                stack[-1].lines.append(line)
            else:
                del stack[line.depth :]
                parent = stack[-1] if stack else None
                suite = parent.lines[-1].span.start if parent else -1
                indent = indent_of(self.source.lines[line.span.start].lstrip("\f"))
                stack.append(Statement(line.span, line.depth, indent, parent, suite, [line]))
            for statement in stack:
                statement.span = LineSpan(statement.span.start, line.span.end)
            yield stack[-1]

    def _annotate(self) -> None:
        pending: list[ast.AST] = [self.tree]
        while pending:
            node = pending.pop()
            for field in ("body", "orelse", "finalbody", "handlers", "cases"):
                pending += getattr(node, field, ())
            if isinstance(node, ast.ImportFrom) and node.module == "__future__" and not node.level:
                self._owner(node).must_lead = "a `from __future__` import"
            if isinstance(node, Definition):
                self._owner(node).definition = node
            if isinstance(node, ast.Module) and ast.get_docstring(node, clean=False) is not None:
                self._owner(node.body[0]).must_lead = "the module's docstring"
            if isinstance(node, Definition) and ast.get_docstring(node, clean=False) is not None:
                docstring = self._owner(node.body[0])
                docstring.must_lead = None if docstring is self._owner(node) else "a docstring"

    def _owner(self, node: ast.stmt) -> Statement:
        return self.owners[bisect_left(self._ends, node.lineno)]


def indented(outline: Outline, span: LineSpan, indent: str, step: str) -> list[str]:
    def shift(line: str) -> str:
        return indent + step + line[len(indent) :] if line.startswith(indent) else step + line

    return _shifted(outline, span, shift)


def dedented(outline: Outline, span: LineSpan, indent: str) -> list[str]:
    """`span` is a block of a statement that has this indent."""
    first = outline.statement_from(span.start)
    inner = first.indent if first else indent

    def shift(line: str) -> str:
        if line.startswith(inner):
            return indent + line[len(inner) :]
        return line.removeprefix(inner[len(indent) :])

    return _shifted(outline, span, shift)


def _shifted(outline: Outline, span: LineSpan, shift: Callable[[str], str]) -> list[str]:
    lines = []
    for at, line in enumerate(span.of(outline.source.lines), span.start):
        if at not in outline.inside_strings and not line.isspace():
            # Python counts an indent from the last form feed.
            text = line.lstrip("\f")
            line = line.removesuffix(text) + shift(text)
        lines.append(line)
    return lines
