"""Picks the dialect for a guard, once its condition has passed."""

from stacktool.revert.guards.cpp.dialect import CppDialect
from stacktool.revert.guards.dialect import Dialect
from stacktool.revert.guards.python.dialect import PythonDialect
from stacktool.revert.guards.values import ConditionError, Guard, Syntax


def dialect_for(guard: Guard) -> Dialect:
    condition = guard.condition.strip(" \t")
    if not condition:
        raise ConditionError("it is empty")
    if not condition.replace("\t", " ").isprintable():
        raise ConditionError("it must be one line of printable text")
    dialect = _dialect_class(guard.syntax)(guard, condition)
    dialect.names()
    return dialect


def condition_names(syntax: Syntax, condition: str) -> list[str]:
    """What the repository must mention for the condition to mean anything."""
    return list(dict.fromkeys(dialect_for(Guard(syntax, condition, keeps_change=True)).names()))


def _dialect_class(syntax: Syntax) -> type[Dialect]:
    if syntax == Syntax.JINJA:
        # Only a template pays for importing Jinja2.
        from stacktool.revert.guards.jinja.dialect import JinjaDialect

        return JinjaDialect
    return CppDialect if syntax == Syntax.CPP else PythonDialect
