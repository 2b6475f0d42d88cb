"""Checks the expression of an `#if`."""

import re
from collections import deque

from stacktool.revert.guards.values import ConditionError

_TOKEN = re.compile(
    r"""\d(?:'?\w)*|\w+|'(?:[^'\\]|\\.){1,64}'|"[^"]*"|&&|\|\||<<|>>|[<>=!]=|/[/*]|\S"""
)
_PREFIX = {"!", "~", "+", "-", "not", "compl"}
_INFIX = {*"+-*/%&|^<>", "&&", "||", "<<", ">>", "<=", ">=", "==", "!="}
_INFIX |= {"and", "or", "xor", "bitand", "bitor", "not_eq"}
_CLOSERS = {"(": ")", "?": ":"}
_INTEGER = re.compile(r"(?:0[xX][\da-fA-F']+|0[bB][01']+|\d[\d']*)[uUlLzZ]*|'.+'|true|false")


def names_in(condition: str) -> list[str]:
    tokens = deque[str](_TOKEN.findall(condition))
    if "//" in tokens or "/*" in tokens:
        raise ConditionError("it holds a comment")
    names, awaited, wants_operand = list[str](), [], True
    while tokens:
        token = tokens.popleft()
        if token == ("(" if wants_operand else "?"):
            awaited.append(_CLOSERS[token])
            wants_operand = True
        elif wants_operand:
            if token not in _PREFIX:
                names += _operand(token, tokens)
                wants_operand = False
        elif awaited and token == awaited[-1]:
            wants_operand = awaited.pop() == ":"
        elif token in _INFIX:
            wants_operand = True
        else:
            raise _unexpected(token)
    if awaited or wants_operand:
        raise _unfinished()
    return names


def _operand(token: str, rest: deque[str]) -> list[str]:
    if _INTEGER.fullmatch(token):
        return []
    if not token.isidentifier() or token in _INFIX:
        raise _unexpected(token)
    is_call = bool(rest) and rest[0] == "("
    arguments = _arguments(rest) if is_call else []
    if token == "defined":
        tested = [rest.popleft()] if rest and not is_call else arguments
        if len(tested) != 1 or not tested[0].isidentifier():
            raise ConditionError("`defined` takes one name")
        return tested
    if token.startswith("__has_") and is_call:  # The compiler itself answers these.
        return []
    return [token, *(word for word in arguments if word.isidentifier() and word != "defined")]


def _arguments(tokens: deque[str]) -> list[str]:
    taken, depth = [], 0
    while tokens:
        taken.append(tokens.popleft())
        depth += (taken[-1] == "(") - (taken[-1] == ")")
        if not depth:
            return taken[1:-1]
    raise _unfinished()


def _unexpected(token: str) -> ConditionError:
    return ConditionError(f"`{token}` is out of place in a preprocessor expression")


def _unfinished() -> ConditionError:
    return ConditionError("it is not a whole preprocessor expression")
