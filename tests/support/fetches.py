"""What git asks for and is told when it fetches, from its own packet trace."""

import re
from typing import NamedTuple

_WANT = re.compile(r"fetch> want ([0-9a-f]{40})")
_LISTED = re.compile(r"(?:fetch|clone)< [0-9a-f]{40} (refs/\S+|HEAD)")


class Fetched(NamedTuple):
    commits: set[str]  # that were asked for
    refs: set[str]  # that the server listed


def tracing_to(file):
    file.write_text("")
    return {"GIT_TRACE_PACKET": str(file)}


def fetched_in(file):
    trace = file.read_text(errors="replace")
    return Fetched(set(_WANT.findall(trace)), set(_LISTED.findall(trace)))
