"""Guards put today's code on one side of a condition and the reverted code on the other.

Bytes in, bytes out: nothing here reads a file or runs the user's code.
"""

from stacktool.revert.guards.apply import apply_guard
from stacktool.revert.guards.remove import remove_guard
from stacktool.revert.guards.syntaxes import can_take, condition_names, detect_syntax
from stacktool.revert.guards.values import (
    ConditionError,
    Guard,
    Guarded,
    Region,
    Syntax,
    UnguardableError,
)

__all__ = [
    "ConditionError",
    "Guard",
    "Guarded",
    "Region",
    "Syntax",
    "UnguardableError",
    "apply_guard",
    "can_take",
    "condition_names",
    "detect_syntax",
    "remove_guard",
]
