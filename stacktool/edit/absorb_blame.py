"""Following each line of one file up the stack, to tell whose it is and where it was before."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from stacktool.model.reverts.pieces import Span

BELOW_THE_STACK = 0


class BlamedLine(NamedTuple):
    """A line, named by where it first appeared."""

    version: int  # of the file, in which this line first stood
    number: int  # in that version


class Placed(NamedTuple):
    """Where a hunk belongs."""

    owner: int  # the version that the hunk goes into
    ranges: dict[int, range]  # what it replaces there, and in each later version


class StackBlame:
    """The blame of every version of one file. Version 0 is the file below the stack."""

    def __init__(self, first_length: int, edits: Iterable[Sequence[Span]]) -> None:
        self._versions = [[BlamedLine(BELOW_THE_STACK, number) for number in range(first_length)]]
        for version, spans in enumerate(edits, start=1):
            lines = list(self._versions[-1])
            for span in reversed(spans):
                lines[span.old.start : span.old.stop] = [BlamedLine(version, n) for n in span.new]
            self._versions.append(lines)
        self._places = [{line: n for n, line in enumerate(lines)} for lines in self._versions]

    def place(self, lines: range) -> Placed | str:
        """Where a hunk on these lines of the last version goes, or why it is in doubt."""
        last = self._versions[-1]
        # New lines go with their neighbours.
        blamed = last[lines.start : lines.stop] or last[max(lines.start - 1, 0) : lines.stop + 1]
        owners = {line.version for line in blamed}
        if not (ours := owners - {BELOW_THE_STACK}):
            return "no commit of the stack touched these lines"
        if len(ours if not lines else owners) > 1:
            return "its lines come from several commits" if lines else "it lies between two commits"
        (owner,) = ours
        anchor = next(line for line in blamed if line.version == owner)
        offset = lines.start - self._places[-1][anchor]
        ranges = {}
        for version in range(owner, len(self._versions)):
            start = self._places[version][anchor] + offset
            ranges[version] = range(start, start + len(lines))
            if self._versions[version][start : start + len(lines)] != blamed[: len(lines)]:
                return "a later commit removed lines from among these"
        return Placed(owner, ranges)
