"""What a guard is, and the ways in which making one can fail."""

from dataclasses import dataclass
from enum import StrEnum

from stacktool.errors import RefusedError, UsageError


class Syntax(StrEnum):
    """The languages in which a guard can be written."""

    CPP = "cpp"
    JINJA = "jinja"
    PYTHON = "python"


@dataclass(frozen=True)
class Guard:
    """The condition to wrap reverted code in, and which side of it keeps the change."""

    syntax: Syntax
    condition: str  # true on the named platform, whose side comes first
    keeps_change: bool  # whether that platform gets today's code, and the others the reverted code
    trim_blocks: bool = False


@dataclass(frozen=True)
class Region:
    """Today's lines in one guard, counted from 1. With none, `last` is the line above `first`."""

    first: int
    last: int
    widened: bool


@dataclass(frozen=True)
class Guarded:
    """A file with its guards added, and where they are."""

    content: bytes
    regions: tuple[Region, ...]


class UnguardableError(RefusedError):
    """No sound guard exists for the hunk at this line of today's file."""

    def __init__(self, line: int, reason: str) -> None:
        super().__init__(f"Line {line} cannot be guarded: {reason}.")
        self.line = line
        self.reason = reason


class ConditionError(UsageError):
    """The condition is malformed, or would mean nothing where a guard stands."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"The condition cannot be used: {reason}.", "Give one with --condition.")
        self.reason = reason


class UnsoundError(Exception):
    """No guard fits here. A caller that knows the hunk's line makes it an UnguardableError."""
