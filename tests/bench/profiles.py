"""Where the time of one run goes."""

import json
from collections import Counter
from datetime import datetime
from itertools import pairwise

# A moment goes to the first of these that is under way.
SHARES = ("latency", "sandbox", "git", "our Python")


def profile(arena, command):
    """Runs the command with latency and git's tracing. Returns the run, and seconds by share."""
    trace = arena.folder / "events"
    trace.write_text("")
    run = arena.run(*command, latency=True, env={"GIT_TRACE2_EVENT": str(trace)})
    spans = {
        "latency": [pause for exchange in run.exchanges for pause in exchange.pauses],
        "sandbox": [(exchange.start, exchange.end) for exchange in run.exchanges],
        "git": _git_spans(trace),
        "our Python": [(run.start, run.start + run.seconds)],
    }
    shares = Counter()
    moments = sorted({moment for each in spans.values() for span in each for moment in span})
    for start, end in pairwise(moments):
        busy = (name for name in SHARES if any(a <= start and end <= b for a, b in spans[name]))
        shares[next(busy, None)] += end - start
    return run, shares


def _git_spans(trace):
    moments = {}
    for event in map(json.loads, trace.read_text(errors="replace").splitlines()):
        moment = datetime.fromisoformat(event["time"]).timestamp()
        moments.setdefault(event["sid"], []).append(moment)
    return [(min(each), max(each)) for each in moments.values()]


def show_profile(run, shares):
    parts = " + ".join(f"{name} {shares[name]:.2f}" for name in SHARES)
    print(f"  {'profile':10}{run.seconds:8.3f} = {parts}")
    if run.exchanges:
        print(f"{'':23}the first request arrives after {run.exchanges[0].start - run.start:.2f}")


def show_timeline(run):
    for each in run.exchanges:
        start, end = each.start - run.start, each.end - run.start
        print(f"{start:18.3f} to {end:6.3f}  {each.status} {each.path}, CPU {each.cpu:.3f}")
