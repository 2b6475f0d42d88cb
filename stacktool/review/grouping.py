"""Sorting pull requests into stacks, by their commits and bases rather than by editable lists."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from stacktool.changes.remote_change import RemoteChange


def into_stacks(
    remotes: Sequence[RemoteChange], default_branch: str | None
) -> list[list[RemoteChange]]:
    """Each stack bottom first, and the one that was last updated first."""
    heads = {each.pull.head: each.number for each in remotes if not each.pull.from_fork}
    trunks = {default_branch, *(each.trunk.name for each in remotes if each.pull.slot)}
    below: dict[int, list[int]] = {}
    for each in remotes:
        on = None if each.layers or each.pull.base in trunks else heads.get(each.pull.base)
        below[each.number] = [on] if on else each.lower_numbers

    @cache
    def under(number: int) -> frozenset[int]:
        found, pending = {number}, [number]
        while pending:
            new = set(below.get(pending.pop(), ())) - found
            found |= new
            pending += new
        return frozenset(found)

    stack_of: dict[int, frozenset[int]] = {}
    for number in below:
        members = under(number).union(*{stack_of[n] for n in under(number) if n in stack_of})
        stack_of |= dict.fromkeys(members, members)
    stacks = defaultdict(list)
    for each in sorted(remotes, key=lambda each: (len(under(each.number)), each.number)):
        stacks[stack_of[each.number]].append(each)
    return sorted(
        stacks.values(),
        key=lambda stack: max((each.pull.updated, each.number) for each in stack),
        reverse=True,
    )
