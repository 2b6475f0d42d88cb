"""An error as a bug report may show it: stacktool's own words, and nothing that they quote.

A message may quote a title, a description, a file or another program's output. No pattern finds
all of those, so only the phrases that are written in stacktool's source are kept.
"""

import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import CodeType

from stacktool.errors import StacktoolError
from stacktool.model.secrets import HIDDEN

_PACKAGE = Path(__file__).parents[1]
_IDENTIFIER = r"#[0-9]+|D[0-9]+|HTTP [0-9]{3}|(?=[a-f]*[0-9])[0-9a-f]{7,12}|gh/[\w-]+/[0-9]+/\w+"
_NOT_IN_A_WORD = r"(?:(?<!\w)|(?!\w))"
_OF_PYTHON = (AttributeError, ImportError, NameError, TypeError)  # They name only code.


def error_line(error: BaseException, public_words: Iterable[str] = ()) -> str:
    if isinstance(error, StacktoolError):
        return own_words(error.message, public_words)
    if type(error) in _OF_PYTHON:
        words = str(error)
    elif isinstance(error, OSError) and error.errno:
        words = f"{error.strerror} ({error.filename})" if error.filename else str(error.strerror)
    else:
        words = own_words(str(error), public_words)
    return f"{type(error).__name__}: {words}"


def call_stack(error: BaseException) -> str:
    """The traceback, with those of its causes, each ending in its `error_line`."""
    import traceback

    chain = [error]
    while True:
        last = chain[-1]
        cause = last.__cause__ or (None if last.__suppress_context__ else last.__context__)
        if cause is None or cause in chain:
            break
        chain.append(cause)
    return "\nThat led to:\n".join(
        f"Traceback (most recent call last):\n{''.join(traceback.format_tb(each.__traceback__))}"
        f"{error_line(each)}\n"
        for each in reversed(chain)
    )


def own_words(
    text: str, public_words: Iterable[str] = (), *, from_all_modules: bool = False
) -> str:
    """Only a loaded module can have worded an error of this process."""
    phrases = {p for path in _sources(from_all_modules) for p in _phrases(path) if p in text}
    patterns = [*map(re.escape, filter(None, {*phrases, *public_words})), _IDENTIFIER]
    kept = [" "] * len(text)  # "x" where the character stays
    for pattern in patterns:
        for found in re.finditer(f"{_NOT_IN_A_WORD}(?:{pattern}){_NOT_IN_A_WORD}", text):
            kept[found.start() : found.end()] = "x" * len(found[0])
    return "".join(
        text[run.start() : run.end()] if "x" in run[0] else _hidden(text[run.start() : run.end()])
        for run in re.finditer("x+| +", "".join(kept))
    )


def _hidden(text: str) -> str:
    return re.sub(r"(?s)\w(?:.*\w)?", HIDDEN, text)


def _sources(of_all_modules: bool) -> list[str]:
    if of_all_modules:
        return [str(path) for path in _PACKAGE.rglob("*.py")]
    modules = (each for name, each in sys.modules.copy().items() if name.startswith("stacktool."))
    return [path for module in modules if (path := getattr(module, "__file__", None))]


@cache
def _phrases(path: str) -> frozenset[str]:
    """The strings of a module that have several words. One word could as well be a title's."""
    if Path(path).is_relative_to(_PACKAGE / "sandbox"):
        return frozenset()
    code = SourceFileLoader("stacktool", path).get_code("stacktool")
    strings = _strings(code.co_consts if code else ())
    return frozenset(each.strip() for each in strings if re.search(r"\w[^\w ]* \W*\w", each))


def _strings(constants: Iterable[object]) -> Iterator[str]:
    for constant in constants:
        if isinstance(constant, str):
            yield constant
        elif isinstance(constant, CodeType):
            yield from _strings(constant.co_consts)
        elif isinstance(constant, tuple | frozenset):
            yield from _strings(constant)
