"""What the fault sweeps share. A command's calls are a string: - for a read, W for a write."""

import os
import signal
import tempfile
from pathlib import Path

from tests.support.openings import Recording


def calls_of(person, command):
    traffic = person.github.traffic(lambda: person.run(*command))
    return "".join("W" if writes else "-" for _, writes in traffic)


def traffic_ahead(person, command):
    """Runs the command, and then puts the clone and the sandbox back."""
    with tempfile.TemporaryDirectory() as folder:
        start = Recording(person, None, Path(folder))
        traffic = person.github.traffic(lambda: person.run(*command))
        start.copy_to(person)
    return traffic


def place_of_write(person, command, number):
    traffic = traffic_ahead(person, command)
    return [place for place, (_, writes) in enumerate(traffic, 1) if writes][number - 1]


def run_and_be_killed(person, command, call, when):
    running = []
    person.github.sandbox.fail_request(
        call, when, "drop", lambda: os.killpg(running[0].pid, signal.SIGKILL)
    )
    running.append(person.spawn(*command))
    running[0].communicate()
    assert running[0].returncode == -signal.SIGKILL
