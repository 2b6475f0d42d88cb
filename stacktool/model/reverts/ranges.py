"""Sets of numbers that are written like `1-3,7`."""

import re
from collections.abc import Iterable, Iterator, Set
from itertools import chain
from typing import Any

_RUN = re.compile(r"([0-9]{1,6})(?:-([0-9]{1,6}))?")


class Runs(Set[int]):
    """Kept as ranges, since eight characters of a commit message can name a million numbers."""

    def __init__(self, ranges: Iterable[range]) -> None:
        self._ranges: list[range] = []
        for run in sorted(ranges, key=lambda run: run.start):
            if self._ranges and run.start <= (last := self._ranges[-1]).stop:
                self._ranges[-1] = range(last.start, max(last.stop, run.stop))
            else:
                self._ranges.append(run)

    @classmethod
    def _from_iterable(cls, numbers: Iterable[Any]) -> frozenset[Any]:
        return frozenset(numbers)

    def __contains__(self, number: object) -> bool:
        return any(number in run for run in self._ranges)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(self._ranges)

    def __len__(self) -> int:
        return sum(map(len, self._ranges))

    def __hash__(self) -> int:
        return hash(frozenset(self))

    def __str__(self) -> str:
        return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in self._ranges)


def runs(numbers: Iterable[int]) -> str:
    return str(numbers if isinstance(numbers, Runs) else Runs(range(n, n + 1) for n in numbers))


def parse_runs(text: str, highest: int) -> Runs | None:
    """None unless they all lie between 1 and `highest`, and are no more than that many."""
    found = [_RUN.fullmatch(words) for words in text.split(",")]
    ranges = [range(int(run[1]), int(run[2] or run[1]) + 1) for run in found if run]
    if len(ranges) < len(found) or sum(map(len, ranges)) > highest:
        return None
    return (
        Runs(ranges) if all(run and run[0] >= 1 and run[-1] <= highest for run in ranges) else None
    )
