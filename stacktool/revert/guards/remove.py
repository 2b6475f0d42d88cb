"""Takes the guards that were once added out of a file that has changed since."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise

from stacktool.revert.guards.dialect import Conditional, resolved, without_spaces
from stacktool.revert.guards.hunk import LineSpan
from stacktool.revert.guards.line_diff import shared_lines
from stacktool.revert.guards.source import Source
from stacktool.revert.guards.syntaxes import dialect_for
from stacktool.revert.guards.values import Guard, UnsoundError


def remove_guard(
    guarded: bytes, before_guarding: bytes, as_guarded: bytes, guard: Guard
) -> bytes | None:
    """Resolves in `guarded` the guards that made `as_guarded` of `before_guarding`.

    The change's side stays, with its later edits. None if a guard cannot be found for certain.
    """
    dialect = dialect_for(guard)
    now, then = Source.read(guarded), Source.read(as_guarded)
    try:
        earlier, later = dialect.conditionals(then), dialect.conditionals(now)
        added = _added(Source.read(before_guarding).lines, then.lines, earlier, guard.keeps_change)
        if added is None:
            return None
        tracker = _ConditionalTracker(then.lines, earlier, now.lines, later)
        found = sorted(filter(None, map(tracker.successor, added)), key=lambda each: each.span)
        if len(found) < len(added):
            return None
        if any(a.span.end > b.span.start for a, b in pairwise(found)):
            return None
        content = now.rewritten(resolved(now.lines, found, guard.keeps_change))
        # Later edits may have left a guard as the only statement of a Python block.
        dialect.conditionals(Source.read(content))
    except UnsoundError:
        return None
    return content


def _added(
    before: Sequence[str], after: Sequence[str], candidates: list[Conditional], keeps_change: bool
) -> list[Conditional] | None:
    """The conditionals whose removal gives `before`. Older guards can look just like them."""
    before, after = (
        [without_spaces(line) for line in before],
        [without_spaces(line) for line in after],
    )
    starting = {each.span.start: each for each in candidates}
    # Each is first taken for an older one. These are the places to go back to if that fails.
    choices: list[tuple[Conditional, int, int]] = []
    added, tried = list[Conditional](), set[tuple[int, int]]()
    x = y = 0
    while (x, y) != (len(after), len(before)):
        is_new = (x, y) not in tried
        tried.add((x, y))
        if is_new and x in starting:
            choices.append((starting[x], y, len(added)))
        if is_new and x < len(after) and y < len(before) and after[x] == before[y]:
            x, y = x + 1, y + 1
            continue
        while True:
            if not choices:
                return None
            conditional, y, count = choices.pop()
            kept = [without_spaces(line) for line in conditional.side(keeps_change)]
            if before[y : y + len(kept)] == kept:
                added[count:] = [conditional]
                x, y = conditional.span.end, y + len(kept)
                break
    return added


def _nesting_depths(conditionals: list[Conditional]) -> dict[LineSpan, tuple[int, bool]]:
    """How many of the others enclose each, and whether the nearest holds nothing else.

    Where that has changed, a guard cannot be told from a like one around it or inside it.
    """
    depths, around = {}, list[Conditional]()
    for each in sorted(conditionals, key=lambda each: each.span):
        while around and around[-1].span.end <= each.span.start:
            around.pop()
        is_alone = bool(around) and len(around[-1].first) + len(around[-1].second) == each.span.size
        depths[each.span] = len(around), is_alone
        around.append(each)
    return depths


class _ConditionalTracker:
    """Follows conditionals from one version of a file to a later one."""

    def __init__(
        self, then: list[str], earlier: list[Conditional], now: list[str], later: list[Conditional]
    ) -> None:
        self._then, now = (
            [without_spaces(line) for line in then],
            [without_spaces(line) for line in now],
        )
        self._moves = dict(shared_lines(self._then, now))
        self._later = {each.span.start: each for each in later}
        self._starts = sorted(each.span.start for each in earlier), sorted(self._later)
        self._by_text: dict[tuple[str, ...], tuple[list[Conditional], list[Conditional]]]
        self._by_text = defaultdict(lambda: ([], []))
        for version, (lines, conditionals) in enumerate([(self._then, earlier), (now, later)]):
            for each in conditionals:
                self._by_text[tuple(each.span.of(lines))][version].append(each)
        # Markers, braces and blank lines are too much alike to tell where a line went.
        markers = {at for each in earlier for at in each.markers}
        self._anchors = [
            at for at in self._moves if at not in markers and any(map(str.isalnum, self._then[at]))
        ]
        self._ends = len(then), len(now)
        self._nesting_depths = _nesting_depths(earlier), _nesting_depths(later)

    def successor(self, conditional: Conditional) -> Conditional | None:
        found = self._likeliest(conditional)
        then, now = self._nesting_depths
        return found if found and now[found.span] == then[conditional.span] else None

    def _likeliest(self, conditional: Conditional) -> Conditional | None:
        was, still_is = self._by_text[tuple(conditional.span.of(self._then))]
        if len(was) == len(still_is) == 1:
            return still_is[0]
        markers = tuple(self._moves.get(at, -1) for at in conditional.markers)
        found = self._later.get(markers[0])
        if found is None or found.markers != markers:
            return None
        low, high = (bisect_left(self._anchors, at) for at in conditional.span)
        inside = [self._moves[at] for at in self._anchors[low:high]]
        if inside:
            return found if found.span.start < inside[0] and inside[-1] < found.span.end else None
        return found if self._is_unambiguous(low) else None

    def _is_unambiguous(self, anchor: int) -> bool:
        """Whether as many such conditionals as before stand just above this anchor."""
        above, below = (-1, -1), self._ends
        if anchor:
            above = (at := self._anchors[anchor - 1]), self._moves[at]
        if anchor < len(self._anchors):
            below = (at := self._anchors[anchor]), self._moves[at]
        counts = {
            bisect_left(starts, end) - bisect_left(starts, start)
            for starts, start, end in zip(self._starts, above, below, strict=True)
        }
        return len(counts) == 1
