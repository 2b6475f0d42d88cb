"""Which commits of the stack the author named."""

import re

from stacktool.changes.stack import Stack
from stacktool.changes.targets import parse_target
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.git import history
from stacktool.submit.options import SubmitOptions

_RANGE = re.compile(r"^\^|\.\.|\^[!@-]")


def select_depths(context: Context, snapshot: Stack, options: SubmitOptions) -> frozenset[int]:
    """Distances from HEAD, which stay true while the commits are rewritten."""
    depths = {commit.oid: depth for depth, commit in enumerate(reversed(snapshot.stack.commits))}
    if not options.revisions:
        return frozenset(depths.values() if options.with_lower else [0])
    ranges = [words for words in options.revisions if _RANGE.search(words)]
    named = [
        _commit(context, snapshot, words) for words in options.revisions if words not in ranges
    ]
    walked = ranges + [oid if options.with_lower else f"{oid}^!" for oid in named]
    # `X^!` also excludes X's ancestors, so single commits are asked for one by one.
    questions = [walked] if options.with_lower else [ranges, *([w] for w in walked[len(ranges) :])]
    trunk = snapshot.stack.trunk.tip
    chosen = [oid for q in questions if q for oid in history.select(context.clone, q, trunk)]
    if outside := [oid for oid in chosen if oid not in depths]:
        raise UsageError(
            f"{outside[0][:10]} is not between {snapshot.stack.trunk.name} and HEAD.",
            "Check out the branch that holds it: submit records each PR in its commit.",
        )
    return frozenset(depths[oid] for oid in chosen)


def _commit(context: Context, snapshot: Stack, words: str) -> str:
    target = parse_target(context, words)
    target.check_repository(context, snapshot.evidence.is_ours)
    return target.commit or target.find_in(snapshot.changes).commit.oid
