"""Sweeps that pin only how many writes a command makes, and find out where those fall."""

import tempfile
from itertools import product
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.faults import calls_of
from tests.support.openings import Recording


class Call(NamedTuple):
    """Such as the second write."""

    kind: str  # W or -
    number: int

    def __str__(self):
        return f"{'write' if self.kind == 'W' else 'read'}{self.number}"


def write(number):
    return Call("W", number)


class Sweep:
    """Tests are listed before any runs, so the reads need a bound. Those beyond the last skip."""

    def __init__(self, command, *, writes, most_reads):
        self.command, self._writes, self._most_reads = command, writes, most_reads
        self._calls = None

    def faults(self):
        """Each (call, when, how). A kill at a read is the same as one after the write before it."""
        writes = map(write, range(1, self._writes + 1))
        yield from product(writes, ["before", "after"], ["502", "drop", "kill"])
        yield from ((Call("-", n + 1), "before", "drop") for n in range(self._most_reads))

    def place_of(self, call, person):
        """The first use runs the command once, and then puts the clone and the sandbox back."""
        if self._calls is None:
            with tempfile.TemporaryDirectory() as folder:
                start = Recording(person, None, Path(folder))
                self._calls = calls_of(person, self.command)
                start.copy_to(person)
        calls = self._calls
        is_all_swept = calls.count("W") == self._writes and calls.count("-") <= self._most_reads
        assert is_all_swept, f"{calls.count('W')} writes and {calls.count('-')} reads: {calls}"
        places = [place for place, kind in enumerate(calls, 1) if kind == call.kind]
        if call.number > len(places):
            pytest.skip("The command makes fewer reads.")
        return places[call.number - 1]


def name_of(value):
    return str(value) if isinstance(value, Call) else None
