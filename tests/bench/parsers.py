"""Shows that no parser or regular expression of ours is worse than linear, or else exits with 1.

Each hostile text is read at sizes four times apart, so linear time grows 4-fold and quadratic time
16-fold. Arguments keep only the parsers and files whose names hold one of them.
"""

import gc
import random
import signal
import sys
import time
from typing import NamedTuple

from stacktool.model import secrets
from tests.bench import pumping
from tests.support.parsers import PARSERS

SIZES = (8_000, 32_000, 128_000, 512_000)
# In Python, a loop inside a loop can hide behind the cost of each step until the text is large.
LARGE_SIZES = (64_000, 256_000)
SUSPECT_GROWTH, WORST_GROWTH = 6, 9
NOISE_SECONDS, GIVE_UP_SECONDS = 0.001, 2
PAIRS = 40


class Growth(NamedTuple):
    ratio: float
    size: int
    seconds: float
    pump: str


def _give_up(*_):
    raise TimeoutError


def cpu_seconds(read, text):
    signal.setitimer(signal.ITIMER_VIRTUAL, GIVE_UP_SECONDS)
    start = time.thread_time()
    try:
        read(text)
        return time.thread_time() - start
    except TimeoutError:
        return float("inf")
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def growth_of(read, pump, sizes):
    """Goes on to larger texts for as long as the growth is suspect. None if too quick to tell."""
    found, before = None, None
    for size in sizes:
        seconds = cpu_seconds(read, pump.text_of(size))
        if seconds < NOISE_SECONDS:
            return None
        if seconds == float("inf") and found:
            return found._replace(ratio=max(found.ratio, GIVE_UP_SECONDS / found.seconds))
        before = before or cpu_seconds(read, pump.text_of(size // 4))
        if seconds >= SUSPECT_GROWTH * before and seconds < 0.1:  # Perhaps only a hiccup.
            seconds = min(seconds, cpu_seconds(read, pump.text_of(size)))
        ratio = seconds / before if before < GIVE_UP_SECONDS else before
        found = Growth(ratio, size, seconds, pump.name)
        if ratio < SUSPECT_GROWTH or (ratio > WORST_GROWTH and seconds > 0.2):
            break
        before = seconds
    return found


def worst_of(read, pumps, most_faults):
    """The faults, or else the steepest growth."""
    faults, steepest = [], []
    for found in filter(None, (growth_of(read, *each) for each in pumps)):
        steepest = [max([*steepest, found])]
        faults += [found] * (found.ratio > WORST_GROWTH)
        if len(faults) == most_faults:
            break
    return faults or steepest


def pumps_for(parser):
    """Each piece repeated; and for a sample of pairs, repeated after, beside and in turn."""
    for words in [*parser.suspects, *(("", piece) for piece in parser.pieces)]:
        yield pumping.repeating(*words), LARGE_SIZES
    pairs = [(one, other) for one in parser.pieces for other in parser.pieces if one != other]
    for one, other in random.Random(0).sample(pairs, min(PAIRS, len(pairs))):
        yield pumping.repeating(one.replace("§", "1"), other, "!"), SIZES
        yield pumping.repeating("", one + other), SIZES
        yield pumping.in_halves(one, other), SIZES


def show(name, growths):
    for each in growths:
        verdict = "WORSE THAN LINEAR" if each.ratio > WORST_GROWTH else "linear"
        figures = f"x{each.ratio:<5.1f} {each.seconds * 1000:7.1f} ms at {each.size:>7,}"
        print(f"{name:16} {figures}  {verdict}  {each.pump}", flush=True)
    if not growths:
        print(f"{name:16} always under {NOISE_SECONDS * 1000:g} ms", flush=True)
    return sum(each.ratio > WORST_GROWTH for each in growths)


def check_expressions(is_wanted):
    found = [*pumping.expressions()]
    found += [
        pumping.Expression("stacktool/model/secrets.py", s, "findall") for s in secrets.shapes()
    ]
    wanted = [e for e in found if isinstance(e, pumping.Expression) and is_wanted(e.place)]
    faults, texts, steepest = 0, 0, []
    for expression in wanted:
        pumps = [(pump, SIZES) for pump in pumping.pumps_of(expression.compiled)]
        texts += len(pumps)
        for worst in worst_of(expression.run, pumps, most_faults=1):
            if worst.ratio > WORST_GROWTH:
                faults += show(expression.place, [worst])
            else:
                steepest = [max([*steepest, worst])]
    if wanted:
        show("expressions", steepest)
        print(f"{len(wanted)} regular expressions, {texts:,} texts. Not tried on their own:")
        print(
            *(f"  {place} (built at run time)" for place in found if type(place) is str), sep="\n"
        )
    return faults


def main(words):
    def is_wanted(name):
        return not words or any(word in name for word in words)

    signal.signal(signal.SIGVTALRM, _give_up)
    gc.disable()  # A collection takes as long as the heap is large, whoever filled it.
    faults = check_expressions(is_wanted)
    for name, parser in PARSERS.items():
        if is_wanted(name):
            parser.try_on("")  # For its imports.
            faults += show(name, worst_of(parser.try_on, pumps_for(parser), most_faults=4))
            gc.collect()
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
