"""Sharing work out among the requests that may be in flight."""

import math
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

from stacktool.github.connection import REQUESTS_IN_FLIGHT

MUTATIONS_PER_REQUEST = 5

Item = TypeVar("Item")

_WRITES_DURING_A_PUSH = 2


def even_batches(items: Sequence[Item]) -> list[Sequence[Item]]:
    """GitHub works through a batch one by one, so all the requests in flight should share them."""
    waves = math.ceil(len(items) / (REQUESTS_IN_FLIGHT * MUTATIONS_PER_REQUEST))
    return _split(items, waves * REQUESTS_IN_FLIGHT)


def write_beside(
    push: Callable[[], None], write: Callable[[Sequence[Item]], None], items: Sequence[Item]
) -> None:
    """The push takes the place of one request, so the thread that makes it gets fewer items."""
    own = max((len(items) + _WRITES_DURING_A_PUSH) // REQUESTS_IN_FLIGHT - _WRITES_DURING_A_PUSH, 0)
    is_called_off = threading.Event()

    def work_through(share: Sequence[Item]) -> None:
        for batch in _split(share, math.ceil(len(share) / MUTATIONS_PER_REQUEST)):
            if not is_called_off.is_set():
                write(batch)

    shares = _split(items[own:], REQUESTS_IN_FLIGHT - 1)
    pool = ThreadPoolExecutor(REQUESTS_IN_FLIGHT - 1)
    try:
        running = [pool.submit(work_through, share) for share in shares]
        push()
        work_through(items[:own])
        for each in running:
            each.result()
    except Exception:
        is_called_off.set()
        pool.shutdown()  # Let writes in flight end before anyone looks again.
        raise
    finally:
        is_called_off.set()
        pool.shutdown(wait=False)


def _split(items: Sequence[Item], most_parts: int) -> list[Sequence[Item]]:
    count = min(most_parts, len(items))
    ends = [len(items) * (place + 1) // count for place in range(count)]
    return [items[start:end] for start, end in pairwise([0, *ends])]
