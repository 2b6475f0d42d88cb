"""A file as lines, and back to the same bytes."""

from codecs import BOM_UTF8
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate


@dataclass(frozen=True)
class Source:
    """A file's lines. Each has an ending, so that a directive can follow even the last."""

    lines: list[str]
    bom: bytes
    lacks_final_newline: bool

    @classmethod
    def read(cls, content: bytes) -> "Source":
        bom = BOM_UTF8 if content.startswith(BOM_UTF8) else b""
        # As in C, Jinja and Python, a lone carriage return ends a line and a form feed does not.
        raw = content.removeprefix(bom).splitlines(keepends=True)
        lines = [line.decode("utf-8", "surrogateescape") for line in raw]
        is_open = bool(lines) and not ending_of(lines[-1])
        if is_open:
            lines[-1] += ending_of(lines[-2]) if len(lines) > 1 else "\n"
        return cls(lines, bom, is_open)

    def rewritten(self, lines: Iterable[str]) -> bytes:
        """Other lines, with this file's byte order mark and its way of ending."""
        text = "".join(lines)
        if self.lacks_final_newline:
            text = without_ending(text)
        return self.bom + text.encode("utf-8", "surrogateescape")

    def number(self, index: int) -> int:
        """As git counts lines: from 1, and by line feeds."""
        return self._numbers[index]

    @cached_property
    def _numbers(self) -> list[int]:
        return list(accumulate((line.endswith("\n") for line in self.lines), initial=1))


def without_ending(text: str) -> str:
    return text.removesuffix("\n").removesuffix("\r")


def ending_of(line: str) -> str:
    return line[len(without_ending(line)) :]


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]
