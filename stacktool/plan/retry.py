"""Starting again from a fresh read when a write's answer was lost, or a race was."""

import random
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

from stacktool.errors import UnsettledError
from stacktool.model.runtime import Clock, Progress

Result = TypeVar("Result")

_PAUSES = (0.5, 2.0, 5.0)


class Waiter(Protocol):
    """The part of a context that waiting needs."""

    @property
    def clock(self) -> Clock: ...

    @property
    def progress(self) -> Progress: ...


def racing_pauses() -> Iterator[float]:
    """Each lost race means that someone else got through, so a crowd needs more tries than a fault.

    They are uneven, or those who collided would collide again.
    """
    return (min(0.2 * 1.5**tries, 5) * random.uniform(0.5, 1.5) for tries in range(12))


def until_settled(
    context: Waiter, read_plan_apply: Callable[[], Result], pauses: Iterable[float] = _PAUSES
) -> Result:
    """Never repeats a write blindly, since GitHub has often applied one whose answer was lost."""
    for pause in pauses:
        try:
            return read_plan_apply()
        except UnsettledError:
            context.progress.working("Checking what went through")
            context.clock.sleep(pause)
    return read_plan_apply()
