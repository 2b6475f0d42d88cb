"""Resolves the guards in a template's syntax tree, and compares what would be rendered."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby, pairwise

from jinja2 import nodes

from stacktool.revert.guards.dialect import mismatch
from stacktool.revert.guards.values import UnguardableError


class JinjaProof:
    def __init__(
        self, guarded: nodes.Template, openings: Mapping[int, int], condition: nodes.Node
    ) -> None:
        self._tree = guarded
        self._condition = condition
        self._openings = {at + 1: line for at, line in openings.items()}
        self._line = min(openings.values(), default=1)  # of the guard last met

    def check_blocks(self) -> None:
        """Jinja collects blocks when it compiles, whatever `if` stands around them."""
        is_child = self._tree.find(nodes.Extends) is not None
        counts = Counter(block.name for block in self._tree.find_all(nodes.Block))
        for guard in self._tree.find_all(nodes.If):
            if (line := self._openings.get(guard.lineno)) is None:
                continue
            if guard.find(nodes.Extends):
                raise UnguardableError(line, "`extends` decides how the whole template is read")
            for block in guard.find_all(nodes.Block):
                if is_child or counts[block.name] > 1:
                    reason = f"`block {block.name}` is defined whatever `if` stands around it"
                    raise UnguardableError(line, reason)

    def check(self, expected: nodes.Template, on_platform: bool, is_today: bool) -> None:
        edge = nodes.TemplateData("\n")  # makes blank lines at either end count as blank lines
        pending: list[tuple[object, object, int]] = [
            ([edge, *self._tree.body, edge], [edge, *expected.body, edge], self._line)
        ]
        while pending:
            ours, theirs, line = pending.pop()
            if isinstance(ours, list) and isinstance(theirs, list):
                self._line = line
                left = [(item, self._line) for item in self._merged(ours, on_platform)]
                right = list(self._merged(theirs, None))
                pending += reversed([(a, b, at) for (a, at), b in zip(left, right, strict=False)])
                is_same = len(left) == len(right)
            elif isinstance(ours, nodes.Node) and type(ours) is type(theirs):
                pending += [(getattr(ours, f), getattr(theirs, f), line) for f in ours.fields]
                is_same = True
            else:
                is_same = ours == theirs
            if not is_same:
                raise UnguardableError(line, mismatch(is_today))

    def _merged(self, items: Sequence[object], on_platform: bool | None) -> Iterator[object]:
        flat = self._resolved(items, on_platform)
        for is_text, run in groupby(flat, lambda item: isinstance(item, nodes.TemplateData)):
            if not is_text:
                yield from run
            elif text := "".join(item.data for item in run if isinstance(item, nodes.TemplateData)):
                yield _without_blank_lines(text)

    def _resolved(self, items: Sequence[object], on_platform: bool | None) -> Iterator[object]:
        """`on_platform` is None for a tree without guards."""
        for item in items:
            if isinstance(item, nodes.Output):
                yield from item.nodes
            elif on_platform is not None and self._is_guard(item):
                assert isinstance(item, nodes.If)
                self._line = self._openings[item.lineno]
                holds = (item.test == self._condition) == on_platform
                yield from self._resolved(item.body if holds else item.else_, None)
            else:
                yield item

    def _is_guard(self, item: object) -> bool:
        if not isinstance(item, nodes.If) or item.lineno not in self._openings or item.elif_:
            return False
        return item.test in (self._condition, nodes.Not(self._condition))


def _without_blank_lines(text: str) -> list[str]:
    """Nor spaces at the ends of lines. After a backslash both matter, and stay."""
    *lines, last = text.split("\n")
    kept = lines[:1] + [b for a, b in pairwise(lines) if b.strip() or a.endswith("\\")]
    return [*(line if line.rstrip().endswith("\\") else line.rstrip() for line in kept), last]
