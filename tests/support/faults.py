"""What the fault sweeps share. A command's calls are a string: - for a read, W for a write."""

import os
import signal
from itertools import product


def calls_of(person, command):
    traffic = person.github.traffic(lambda: person.run(*command))
    return "".join("W" if writes else "-" for _, writes in traffic)


def faults_of(calls):
    """Each (call, when, how). A kill at a read is the same as one after the write before it."""
    for place, call in enumerate(calls, 1):
        faults = product(["before", "after"], ["502", "drop", "kill"])
        yield from ((place, *fault) for fault in (faults if call == "W" else [("before", "drop")]))


def place_of_write(calls, number):
    return [place for place, call in enumerate(calls, 1) if call == "W"][number - 1]


def run_and_be_killed(person, command, call, when):
    running = []
    person.github.sandbox.fail_request(
        call, when, "drop", lambda: os.killpg(running[0].pid, signal.SIGKILL)
    )
    running.append(person.spawn(*command))
    running[0].communicate()
    assert running[0].returncode == -signal.SIGKILL
