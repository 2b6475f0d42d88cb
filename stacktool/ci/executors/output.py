"""A job's output as plain lines, in bounded memory however much it prints."""

import re
from collections.abc import Callable

LINE_BYTES = 2_000
RELAYED_LINES = 10_000
RELAYED_BYTES = 1 << 20
TAIL_BYTES = 8_192
TAIL_LINES = 60

_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]?"  # colours and cursor moves
    r"|(?:\x1b[]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]*+"  # titles, links, the clipboard
    r"|\x1b[ -/]*+[0-~]?"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"  # controls, text direction
)


def plain(text: str) -> str:
    """Remove all that a terminal would act on, except newlines and tabs."""
    return _ESCAPES.sub("", text)


def tail_of(output: bytes) -> str:
    lines = output[-TAIL_BYTES:].rstrip().split(b"\n")[-TAIL_LINES:]
    return "\n".join(_shown(line) for line in lines)


class OutputRelay:
    """Passes a job's output on line by line, up to a limit, and always keeps its end."""

    def __init__(self, relay: Callable[[str], None]) -> None:
        self._relay = relay
        self._partial = b""
        self._end = b""
        self._lines_left = RELAYED_LINES
        self._bytes_left = RELAYED_BYTES
        self._is_over_limit = False

    @property
    def tail(self) -> str:
        return tail_of(self._end)

    def feed(self, chunk: bytes) -> None:
        self._end = (self._end + chunk)[-TAIL_BYTES:]
        if self._is_over_limit:
            return
        *lines, partial = (self._partial + chunk).split(b"\n")
        # Of a progress bar, only what follows the last carriage return is shown.
        self._partial = partial[partial.rfind(b"\r", 0, -1) + 1 :][: LINE_BYTES + 1]
        for line in lines:
            if self._lines_left <= 0 or self._bytes_left <= 0:
                self._is_over_limit = True
                self._relay("[too much output; only its end will follow]")
                return
            self._lines_left -= 1
            self._bytes_left -= min(len(line), LINE_BYTES)
            self._relay(_shown(line))

    def finish(self) -> None:
        if self._is_over_limit:
            for line in self.tail.split("\n"):
                self._relay(line)
        elif self._partial:
            self._relay(_shown(self._partial))


def _shown(line: bytes) -> str:
    last_drawn = line.rstrip(b"\r").rpartition(b"\r")[2]
    text = plain(last_drawn[:LINE_BYTES].decode(errors="replace"))
    return f"{text} [cut]" if len(last_drawn) > LINE_BYTES else text
