"""Where a guard may begin and end in a file whose blocks are marked by tags: C and Jinja."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum, auto
from itertools import accumulate
from typing import NamedTuple

from stacktool.revert.guards.dialect import Conditional, FileVersions, without_spaces
from stacktool.revert.guards.hunk import GuardHunk, LineSpan
from stacktool.revert.guards.source import Source
from stacktool.revert.guards.values import UnsoundError


class TagRole(Enum):
    """What a tag does to its block: `if` opens, `else` divides and `endif` closes."""

    OPENS = auto()
    DIVIDES = auto()
    CLOSES = auto()


class BlockTag(NamedTuple):
    """A directive or template tag that opens, divides or closes a block."""

    role: TagRole
    word: str
    span: LineSpan


class _Arm(NamedTuple):
    """The lines between two tags of one block."""

    block: list[BlockTag]
    depth: int


class Nesting:
    """The blocks of one file, and the line boundaries at which a guard may begin or end."""

    def __init__(self, length: int, tags: Iterable[BlockTag], unbroken: Iterable[LineSpan]) -> None:
        """No guard may begin or end between the lines of an `unbroken` span."""
        self._length = length
        self._blocks: list[list[BlockTag]] = []
        self._arms = self._arm_at_each_boundary(tags)

        steps = [0] * (length + 2)
        for start, end in unbroken:
            if end - start > 1:
                steps[start + 1] += 1
                steps[end] -= 1
        covered = list(enumerate(accumulate(steps[:-1])))
        self._free_above = list(accumulate((-1 if n else at for at, n in covered), max))
        below = accumulate((length + 1 if n else at for at, n in reversed(covered)), min)
        self._free_below = list(below)[::-1]

    def enclose(self, span: LineSpan) -> LineSpan:
        """The least span around this one that cuts through nothing."""
        start, end = span
        while True:
            start, end = self._free_above[start], self._free_below[end]
            if start < 0:
                raise UnsoundError("the file's first line has to stay first")
            if end > self._length:
                raise UnsoundError("the file ends inside a comment, a string or a continued line")
            top, bottom = self._arms[start], self._arms[end]
            if top is bottom:
                return LineSpan(start, end)
            if top.depth >= bottom.depth:
                start = top.block[0].span.start
            if bottom.depth >= top.depth:
                end = bottom.block[-1].span.end

    def conditionals(
        self, lines: Sequence[str], polarities: Mapping[str, bool]
    ) -> Iterator[Conditional]:
        for block in self._blocks:
            opening, *middle, closing = block
            is_negated = polarities.get(without_spaces(lines[opening.span.start]))
            if is_negated is None or any(tag.word != "else" for tag in middle):
                continue
            yield Conditional(
                opening.span.covering(closing.span),
                tuple(tag.span.start for tag in block),
                is_negated,
                LineSpan(opening.span.end, block[1].span.start).of(lines),
                LineSpan(block[1].span.end, closing.span.start).of(lines),
            )

    def _arm_at_each_boundary(self, tags: Iterable[BlockTag]) -> list[_Arm]:
        arms, stack = list[_Arm](), [_Arm([], 0)]
        for tag in tags:
            arms += [stack[-1]] * (tag.span.end - len(arms))
            if tag.role is TagRole.OPENS:
                block: list[BlockTag] = []
                self._blocks.append(block)
            elif len(stack) > 1:
                block = stack.pop().block
            else:
                raise UnsoundError(f"the `{tag.word}` on line {tag.span.end} belongs to no `if`")
            if tag.role is TagRole.DIVIDES and block[-1].word == "else":
                raise UnsoundError(f"the `{tag.word}` on line {tag.span.end} follows an `else`")
            block.append(tag)
            if tag.role is not TagRole.CLOSES:
                stack.append(_Arm(block, len(stack)))
        if len(stack) > 1:
            tag = stack[-1].block[0]
            raise UnsoundError(f"the `{tag.word}` on line {tag.span.end} is never closed")
        return arms + stack * (self._length + 1 - len(arms))


class NestedVersions(FileVersions):
    """Both versions of a C or Jinja file."""

    def __init__(self, today: Source, reverted: Source, nestings: tuple[Nesting, Nesting]) -> None:
        super().__init__(today, reverted)
        self._new, self._old = nestings

    def needed(self, hunk: GuardHunk) -> GuardHunk:
        return hunk.over(self._new.enclose(hunk.today), self._old.enclose(hunk.reverted))

    def sides(self, hunk: GuardHunk) -> tuple[list[str], list[str]]:
        return hunk.today.of(self.today.lines), hunk.reverted.of(self.reverted.lines)
