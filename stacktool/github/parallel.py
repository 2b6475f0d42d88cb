"""Running requests in parallel, up to the limit on requests in flight."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

from stacktool.github.connection import REQUESTS_IN_FLIGHT

MUTATIONS_PER_REQUEST = 5

Item = TypeVar("Item")
Result = TypeVar("Result")


def even_batches(items: Sequence[Item]) -> list[Sequence[Item]]:
    """GitHub works through a batch one by one, so all the requests in flight should share them."""
    waves = math.ceil(len(items) / (REQUESTS_IN_FLIGHT * MUTATIONS_PER_REQUEST))
    count = min(waves * REQUESTS_IN_FLIGHT, len(items))
    ends = [len(items) * (place + 1) // count for place in range(count)]
    return [items[start:end] for start, end in pairwise([0, *ends])]


def in_parallel(
    work: Callable[[Item], Result], items: Sequence[Item], beside: Callable[[], None] | None = None
) -> list[Result]:
    """This thread does `beside` meanwhile. If anything fails, work not yet begun is dropped."""
    if len(items) < 2 and not beside:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(REQUESTS_IN_FLIGHT)
    try:
        results = pool.map(work, items)
        if beside:
            beside()
        return list(results)
    except Exception:
        pool.shutdown(cancel_futures=True)  # Let writes in flight end before anyone looks again.
        raise
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
