"""Diffs two versions of a file, wraps each hunk in a guard, and has the result proved."""

from stacktool.revert.guards.dialect import Dialect, FileVersions
from stacktool.revert.guards.hunk import GuardHunk, hunks_between
from stacktool.revert.guards.placement import place_hunks
from stacktool.revert.guards.source import Source, ending_of
from stacktool.revert.guards.syntaxes import dialect_for
from stacktool.revert.guards.values import Guard, Guarded, Region, UnguardableError, UnsoundError


def apply_guard(today: bytes, reverted: bytes, guard: Guard) -> Guarded:
    """`reverted` is the file after the plain revert of the selected hunks.

    A difference that no code can see (a Python comment, the final newline) gets no guard and
    stays as it is today, so the result may have no region at all.
    """
    dialect = dialect_for(guard)
    if b"\0" in today or b"\0" in reverted:
        raise UnguardableError(1, "the file is binary")
    new, old = Source.read(today), Source.read(reverted)
    hunks = hunks_between(new.lines, old.lines)
    if not hunks:
        return Guarded(today, ())
    try:
        versions = dialect.versions(new, old)
        return _guard_each(place_hunks(hunks, versions), versions, dialect)
    except UnsoundError as error:
        raise UnguardableError(new.number(hunks[0].origin), str(error)) from error


def _guard_each(hunks: list[GuardHunk], versions: FileVersions, dialect: Dialect) -> Guarded:
    today = versions.today
    lines, regions, openings, copied = list[str](), [], {}, 0
    for placed in hunks:
        hunk = versions.guarded_part(placed)
        if not hunk.size:
            continue
        lines += today.lines[copied : hunk.today.start]
        openings[len(lines)] = today.number(hunk.origin)
        lines += _wrapped(hunk, versions, dialect)
        copied = hunk.today.end
        first = today.number(hunk.today.start)
        last = today.number(hunk.today.end - 1) if hunk.today.size else first - 1
        regions.append(Region(first, last, widened=placed.size > placed.changed))
    content = today.rewritten([*lines, *today.lines[copied:]])
    dialect.prove(Source.read(content), openings, versions)
    return Guarded(content, tuple(regions))


def _wrapped(hunk: GuardHunk, versions: FileVersions, dialect: Dialect) -> list[str]:
    new, old = versions.sides(hunk)
    platform, others = (new, old) if dialect.guard.keeps_change else (old, new)
    indent = versions.indent(hunk, platform + others)
    # Where endings are mixed, the guard takes that of today's nearest line.
    nearest = min(hunk.today.start, len(versions.today.lines) - 1)
    ending = ending_of(versions.today.lines[nearest] if nearest >= 0 else old[0])

    lines = [indent + dialect.opening(is_negated=not platform) + ending, *(platform or others)]
    if platform and others:
        lines += [indent + dialect.otherwise + ending, *others]
    if dialect.closing:
        lines.append(indent + dialect.closing + ending)
    return lines
