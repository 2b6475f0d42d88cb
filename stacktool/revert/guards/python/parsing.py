"""Python's own parser, with its errors put in our terms and its warnings kept quiet."""

import ast
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import decode_source

from stacktool.revert.guards.source import Source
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
