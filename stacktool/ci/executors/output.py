"""A job's output as plain lines without secrets, in bounded memory however much it prints."""

import re
from collections.abc import Callable

from stacktool.model.secrets import KEY_MARKER, SecretMask

LINE_BYTES = 2_000
RELAYED_LINES = 10_000
RELAYED_BYTES = 1 << 20
TAIL_BYTES = 8_192
TAIL_LINES = 60
TOKENS_ONLY = SecretMask()  # for a job that we passed no variable to

_MASKED_LINE_BYTES = 16_384  # well past LINE_BYTES, so that a secret on the cut is seen whole
_PRIVATE_KEY_LINES = 120

_ESCAPES = re.compile(
    r"(?:\x1b\[|\x9b)[0-?]*+[ -/]*+[@-~]?"  # colours and cursor moves
    r"|(?:\x1b[]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]*+"  # titles, links, the clipboard
    r"|\x1b[ -/]*+[0-~]?"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"  # controls, text direction
)


def plain(text: str) -> str:
    """Remove all that a terminal would act on, except newlines and tabs."""
    return _ESCAPES.sub("", text)


def cleaned(text: str, mask: SecretMask) -> str:
    """A job's text as it may be shown. Escapes go first, since one could split a secret."""
    return mask(plain(text))


def tail_of(output: bytes, mask: SecretMask = TOKENS_ONLY) -> str:
    end = output[-TAIL_BYTES:].rstrip()
    if len(output) >= TAIL_BYTES:  # It was cut, here or on the job's machine, maybe in a token.
        end = end.partition(b"\n")[2] or re.sub(rb"\A\S*", b"", end)
    lines = cleaned("\n".join(map(_last_drawn, end.split(b"\n"))), mask).split("\n")
    return "\n".join(map(_shortened, lines[-TAIL_LINES:]))


class OutputRelay:
    """Passes a job's output on line by line, up to a limit, and always keeps its end."""

    def __init__(self, relay: Callable[[str], None], mask: SecretMask = TOKENS_ONLY) -> None:
        self._relay = relay
        self._mask = mask
        self._partial = b""
        self._end = b""
        self._lines_left = RELAYED_LINES
        self._bytes_left = RELAYED_BYTES
        self._key_lines_left = 0
        self._is_over_limit = False

    @property
    def tail(self) -> str:
        return tail_of(self._end, self._mask)

    def feed(self, chunk: bytes) -> None:
        self._end = (self._end + chunk)[-TAIL_BYTES:]
        if self._is_over_limit:
            return
        *lines, partial = (self._partial + chunk).split(b"\n")
        # Of a progress bar, only what follows the last carriage return is shown.
        self._partial = partial[partial.rfind(b"\r", 0, -1) + 1 :][:_MASKED_LINE_BYTES]
        for line in lines:
            if self._lines_left <= 0 or self._bytes_left <= 0:
                self._is_over_limit = True
                self._relay("[too much output; only its end will follow]")
                return
            self._lines_left -= 1
            self._bytes_left -= min(len(line), LINE_BYTES)
            self._show(line)

    def finish(self) -> None:
        if self._is_over_limit:
            for line in self.tail.split("\n"):
                self._relay(line)
        elif self._partial:
            self._show(self._partial)

    def _show(self, line: bytes) -> None:
        text = plain(_last_drawn(line))
        self._relay(_shortened(self._mask(text, in_private_key=self._key_lines_left > 0)))
        self._key_lines_left -= 1
        if markers := KEY_MARKER.findall(text):
            self._key_lines_left = _PRIVATE_KEY_LINES if "BEGIN" in markers[-1] else 0


def _last_drawn(line: bytes) -> str:
    return line.rstrip(b"\r").rpartition(b"\r")[2][:_MASKED_LINE_BYTES].decode(errors="replace")


def _shortened(line: str) -> str:
    raw = line.encode()
    return f"{raw[:LINE_BYTES].decode(errors='ignore')} [cut]" if len(raw) > LINE_BYTES else line
