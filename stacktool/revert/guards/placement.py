"""Moves and widens hunks until a guard can stand around each."""

from collections import deque
from collections.abc import Iterator
from math import inf

from stacktool.revert.guards.dialect import FileVersions
from stacktool.revert.guards.hunk import GuardHunk, LineSpan
from stacktool.revert.guards.source import indent_of
from stacktool.revert.guards.values import UnguardableError, UnsoundError


def place_hunks(hunks: list[GuardHunk], versions: FileVersions) -> list[GuardHunk]:
    placed = _widen(_align(hunks, versions), versions)
    if all(hunk.size <= hunk.changed for hunk in placed):
        return placed
    # The diff may have paired lines of a new function with the like lines of its neighbour.
    # Widening has joined those pieces, and what the sides now share at their ends can go again.
    trimmed = [tight for hunk in placed if (tight := _trimmed(hunk, versions)).size]
    try:
        again = _widen(_align(trimmed, versions), versions)
    except UnguardableError:
        return placed
    return min(placed, again, key=lambda each: sum(hunk.size for hunk in each))


def _align(hunks: list[GuardHunk], versions: FileVersions) -> list[GuardHunk]:
    """A run of added or removed lines can often slide. Takes the place that widens least."""
    done, pending = list[GuardHunk](), deque(hunks)
    while pending:
        hunk = pending.popleft()
        top = done[-1].today.end if done else 0
        bottom = pending[0].today.start if pending else len(versions.today.lines)
        options = list(_slides(hunk, LineSpan(top, bottom), versions))
        best = hunk
        if len(options) > 1:
            best = min(
                options, key=lambda each: (_growth(each, versions), _paragraph_rank(each, versions))
            )
        # One guard is better than two, unless it takes more widening.
        if done and options[0].today.start == top:
            joined = done[-1].joined(options[0])
            if _growth(joined, versions) <= _growth(done[-1], versions) + _growth(best, versions):
                done[-1] = joined
                continue
        if pending and options[-1].today.end == bottom:
            joined = options[-1].joined(pending[0])
            if _growth(joined, versions) <= _growth(best, versions):
                pending[0] = joined
                continue
        done.append(best)
    return done


def _slides(hunk: GuardHunk, room: LineSpan, versions: FileVersions) -> Iterator[GuardHunk]:
    """Every place at which the hunk makes the same change, from the top."""
    up = down = 0
    if not (hunk.today.size and hunk.reverted.size):
        lines, (start, end) = _only_side(hunk, versions)
        while hunk.today.start - up > room.start and lines[start - up - 1] == lines[end - up - 1]:
            up += 1
        while hunk.today.end + down < room.end and lines[start + down] == lines[end + down]:
            down += 1
    return (hunk.grown(-shift, shift) for shift in range(-up, down + 1))


def _only_side(hunk: GuardHunk, versions: FileVersions) -> tuple[list[str], LineSpan]:
    if hunk.today.size:
        return versions.today.lines, hunk.today
    return versions.reverted.lines, hunk.reverted


def _growth(hunk: GuardHunk, versions: FileVersions) -> float:
    try:
        return versions.needed(hunk).size - hunk.size
    except UnsoundError:
        return inf


def _paragraph_rank(hunk: GuardHunk, versions: FileVersions) -> tuple[int, ...]:
    """Lower for a whole paragraph of code. Among equals the last place wins, as in git."""
    lines, (start, end) = _only_side(hunk, versions)
    return lines[start].isspace(), len(indent_of(lines[start])), not lines[end - 1].isspace(), -end


def _widen(hunks: list[GuardHunk], versions: FileVersions) -> list[GuardHunk]:
    done, pending = list[GuardHunk](), deque(hunks)
    while pending:
        hunk = pending.popleft()
        while True:
            while done and not versions.keeps_apart(LineSpan(done[-1].today.end, hunk.today.start)):
                hunk = done.pop().joined(hunk)
            while pending and not versions.keeps_apart(
                LineSpan(hunk.today.end, pending[0].today.start)
            ):
                hunk = hunk.joined(pending.popleft())
            try:
                needed = versions.needed(hunk)
            except UnsoundError as error:
                raise UnguardableError(versions.today.number(hunk.origin), str(error)) from error
            if needed == hunk:
                break
            hunk = _grown_down(_grown_up(hunk, needed, done), needed, pending)
        done.append(hunk)
    return done


def _grown_up(hunk: GuardHunk, needed: GuardHunk, above: list[GuardHunk]) -> GuardHunk:
    """Between hunks the files agree, so both sides grow alike until they meet a neighbour."""
    while True:
        up = max(hunk.today.start - needed.today.start, hunk.reverted.start - needed.reverted.start)
        if up <= 0:
            return hunk
        if above and hunk.today.start - up <= above[-1].today.end:
            hunk = hunk.joined(above.pop())
        else:
            hunk = hunk.grown(up, 0)


def _grown_down(hunk: GuardHunk, needed: GuardHunk, below: deque[GuardHunk]) -> GuardHunk:
    while True:
        down = max(needed.today.end - hunk.today.end, needed.reverted.end - hunk.reverted.end)
        if down <= 0:
            return hunk
        if below and hunk.today.end + down >= below[0].today.start:
            hunk = hunk.joined(below.popleft())
        else:
            hunk = hunk.grown(0, down)


def _trimmed(hunk: GuardHunk, versions: FileVersions) -> GuardHunk:
    new, old = hunk.today.of(versions.today.lines), hunk.reverted.of(versions.reverted.lines)
    shorter, head, tail = min(len(new), len(old)), 0, 0
    while head < shorter and new[head] == old[head]:
        head += 1
    while head + tail < shorter and new[-1 - tail] == old[-1 - tail]:
        tail += 1
    return hunk.grown(-head, -tail)
