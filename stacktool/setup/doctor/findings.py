"""What `doctor` has to say."""

from collections.abc import Iterable, Iterator
from enum import StrEnum
from typing import NamedTuple

from stacktool.errors import StacktoolError


class FindingState(StrEnum):
    OK = "ok"
    ADVICE = "advice"
    FAILED = "failed"
    SKIPPED = "skipped"


class Finding(NamedTuple):
    state: FindingState
    message: str
    hint: str | None = None


def ok(message: str) -> Finding:
    return Finding(FindingState.OK, message)


def advice(message: str, hint: str) -> Finding:
    return Finding(FindingState.ADVICE, message, hint)


def failed(message: str, hint: str) -> Finding:
    return Finding(FindingState.FAILED, message, hint)


def skipped(message: str, hint: str) -> Finding:
    return Finding(FindingState.SKIPPED, message, hint)


def of_error(error: StacktoolError) -> Finding:
    again = "Put that right, then run `stacktool doctor` again."
    # The usual hint after a failed request speaks of work that would continue.
    if error.hint is None or error.hint.startswith("Run the same command again"):
        return failed(error.message, again)
    return failed(error.message, error.hint)


def despite_errors(findings: Iterable[Finding]) -> Iterator[Finding]:
    """An error ends this check, and no other."""
    try:
        yield from findings
    except StacktoolError as error:
        yield of_error(error)
