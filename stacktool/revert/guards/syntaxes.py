"""Which guard syntax a file takes, and the dialect that writes it."""

import re
from pathlib import PurePosixPath

from stacktool.revert.guards.cpp import COMMENT, LITERAL, NUMBER, CppDialect
from stacktool.revert.guards.dialect import Dialect
from stacktool.revert.guards.python.dialect import PythonDialect
from stacktool.revert.guards.values import ConditionError, Guard, Syntax

_SUFFIXES = {
    Syntax.CPP: "c cc cp cpp cxx c++ cppm cu cuh cl glsl h hh hip hlsl hpp hxx h++ icc inc inl ipp"
    " ixx m metal mm sx tcc tpp",
    Syntax.PYTHON: "py pyi pyw",
    Syntax.JINJA: "j2 jinja jinja2",
}
_BY_SUFFIX = {f".{suffix}": syntax for syntax, row in _SUFFIXES.items() for suffix in row.split()}
# Tags in these are examples or data, unless the name also says that the file is a template.
_DOCUMENTS = {".md", ".markdown", ".rst", ".adoc", ".json", ".ipynb", ".diff", ".patch"}
_WRAPPERS = {".in", ".template", ".tmpl", ".tpl"}
_PYTHON_SHEBANG = re.compile(r"#![^\n]*\b(?:python|pypy)[\d.]*\b")
_CPP_LINE = re.compile(r'^#[ \t]*(?:include[ \t]*[<"]|pragma once\b)', re.MULTILINE)

_QUOTED = "|".join(
    [rf"{q * 3}(?:[^\\]|\\.)*?(?:{q * 3}|\Z)" for q in "\"'"]
    + [rf"{q}(?:[^{q}\\\n]|\\\r?.)*+{q}?" for q in "\"'"]
)
_TAG = (
    r"\{%[-+]?\s*(?:if|for|set|macro|call|filter|block|extends|include|import|from|raw|with)\b"
    r"|\{%[-+]?\s*end[a-z]+\s*[-+]?%\}|^[ \t]*\{#[^\n]*#\}"
)
_VARIABLE = r"\{\{-?[ \t]*[A-Za-z_][\w.]*[ \t]*(?:\|[\w |]+)?-?\}\}"
# What only a template has, unless it stands in the language's own strings or comments.
# In C++ `{{x}}` is an initialiser, but then no name, call or type follows it.
_TEMPLATE_SIGNS = {
    syntax: re.compile(rf"(?P<sign>{sign})|{skipped}", re.MULTILINE | re.DOTALL)
    for syntax, sign, skipped in [
        (Syntax.CPP, rf"{_TAG}|{_VARIABLE}[ \t]*[\w(<*]", rf"{COMMENT}|{LITERAL}|{NUMBER}|\w+"),
        (Syntax.PYTHON, rf"{_TAG}|{_VARIABLE}", rf"#[^\n]*|{_QUOTED}"),
        (None, _TAG, rf"`[^`]*`|(?<!\w)(?:{_QUOTED})|^[ \t]*(?:#|//)[^\n]*"),
    ]
}


def detect_syntax(path: str, content: bytes) -> Syntax | None:
    """By content first, since a `.cu` or `.py` file may be a template. None if it has no guards."""
    name = PurePosixPath(path)
    if b"\0" in content or name.suffix.lower() in _DOCUMENTS:
        return None
    text = content.decode("utf-8-sig", "replace")
    language = _language(name.with_suffix("") if name.suffix in _WRAPPERS else name, text)
    if language is not Syntax.JINJA and any(start in text for start in ("{%", "{{", "{#")):
        signs = _TEMPLATE_SIGNS[language].finditer(text)
        return Syntax.JINJA if any(found["sign"] for found in signs) else language
    return language


def can_take(syntax: Syntax, path: str) -> bool:
    """Any text can be a template, but `#if` in Python is a comment, and both sides would run."""
    suffix = PurePosixPath(path).suffix.lower()
    own = _BY_SUFFIX.get(suffix)
    is_foreign = suffix in _DOCUMENTS or own not in (None, syntax, Syntax.JINJA)
    return syntax is Syntax.JINJA or not is_foreign


def _language(name: PurePosixPath, text: str) -> Syntax | None:
    if name.suffix == ".S":  # Assembly is preprocessed only when the S is a capital.
        return Syntax.CPP
    if known := _BY_SUFFIX.get(name.suffix.lower()):
        return known
    if text.startswith("#!"):
        return Syntax.PYTHON if _PYTHON_SHEBANG.match(text) else None
    return Syntax.CPP if not name.suffix and _CPP_LINE.search(text) else None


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
        from stacktool.revert.guards.jinja import JinjaDialect

        return JinjaDialect
    return CppDialect if syntax == Syntax.CPP else PythonDialect
