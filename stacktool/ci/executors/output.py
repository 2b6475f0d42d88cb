"""A job's output as plain lines without secrets, in bounded memory however much it prints.

This is also a part of the program in `mask_filter.py`, so it must run on Python 3.9.
"""

import codecs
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
    r"(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]?"  # colours and cursor moves
    r"|(?:\x1b[]PX^_]|[\x90\x98\x9d-\x9f])[^\x07\x1b\x9c\n]*"  # titles, links, the clipboard
    r"|\x1b[ -/]*[0-~]?"
    r"|[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"  # controls, text direction
)
# XML forbids control characters, even as references, but runners copy them from a test's output.
# `#x1B` is how pytest spells an escape, and `&amp#27;` how Surefire does.
_XML_CONTROLS = re.compile(
    rb"(?:\x1b|&(?:amp;?)?#27;|&#x0{0,6}1[bB];|#x1B)\[[0-9;]{0,40}[A-Za-z]"
    rb"|[\x00-\x08\x0b\x0c\x0e-\x1f]"
    rb"|&#0{0,6}(?:[0-8]|1[124-9]|2[0-9]|3[01]);|&#x0{0,6}(?:[0-8bcefBCEF]|1[0-9a-fA-F]);"
)


def plain(text: str) -> str:
    """Remove all that a terminal would act on, except newlines and tabs."""
    return _ESCAPES.sub("", text)


def xml_codec(report: bytes) -> str:
    """UTF-8 stands for every encoding that ASCII is a part of."""
    if report.startswith((codecs.BOM_UTF16_LE, b"<\0")):
        return "utf-16-le"
    return "utf-16-be" if report.startswith((codecs.BOM_UTF16_BE, b"\0<")) else "utf-8"


def without_xml_controls(report: bytes) -> bytes:
    """Leaves UTF-16 alone, where the bytes of control characters are halves of others."""
    return _XML_CONTROLS.sub(b"", report) if xml_codec(report) == "utf-8" else report


def cleaned(text: str, mask: SecretMask) -> str:
    """A job's text as it may be shown. Escapes go first, since one could split a secret."""
    return mask(plain(text))


def tail_of(output: bytes, mask: SecretMask = TOKENS_ONLY) -> str:
    end = output[-TAIL_BYTES:].rstrip()
    if len(output) >= TAIL_BYTES:  # It was cut, here or on the job's machine, maybe in a token.
        end = end.partition(b"\n")[2] or re.sub(rb"\A\S*", b"", end)
    lines = cleaned("\n".join(map(_last_drawn, end.split(b"\n"))), mask).split("\n")
    return "\n".join(map(_shortened, lines[-TAIL_LINES:]))


class StreamMask:
    """Masks output that comes a few lines at a time. A private key may span several calls."""

    def __init__(self, mask: SecretMask) -> None:
        self.mask = mask
        self._key_lines_left = 0

    def __call__(self, lines: str) -> str:
        masked = self.mask(lines, in_private_key=self._key_lines_left > 0)
        self._key_lines_left -= lines.count("\n") or 1
        if markers := KEY_MARKER.findall(lines):
            self._key_lines_left = _PRIVATE_KEY_LINES if "BEGIN" in markers[-1] else 0
        return masked


class OutputRelay:
    """Passes a job's output on line by line, up to a limit, and always keeps its end."""

    def __init__(self, relay: Callable[[str], None], mask: SecretMask = TOKENS_ONLY) -> None:
        self._relay = relay
        self._stream = StreamMask(mask)
        self._partial = b""
        self._end = b""
        self._lines_left = RELAYED_LINES
        self._bytes_left = RELAYED_BYTES
        self._is_over_limit = False

    @property
    def tail(self) -> str:
        return tail_of(self._end, self._stream.mask)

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
        self._relay(_shortened(self._stream(plain(_last_drawn(line)))))


def _last_drawn(line: bytes) -> str:
    return line.rstrip(b"\r").rpartition(b"\r")[2][:_MASKED_LINE_BYTES].decode(errors="replace")


def _shortened(line: str) -> str:
    raw = line.encode()
    return f"{raw[:LINE_BYTES].decode(errors='ignore')} [cut]" if len(raw) > LINE_BYTES else line
