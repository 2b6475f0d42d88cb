"""Trees and diffs as plain values, so that the record can merge without git.

A tree maps spots to uniquely named lines. A spot is a slot of a shared file, the name of a shared
file, or a whole file of one line. Filler lines keep the slots apart, so git meets a conflict
exactly when two sides change one spot differently. A diff maps spots to (old, new), with None for
no line. Neither is ever changed in place.
"""

from typing import NamedTuple

SHARED_FILES = ("gemm", "softmax")
SLOTS = 60
NAME, WHOLE = "name", "whole"


class Spot(NamedTuple):
    """Where a line is. `slot` is a number, NAME or WHOLE."""

    file: str
    slot: int | str


class SpotConflictError(Exception):
    """Two sides changed one spot differently."""


def patched(tree, *diffs):
    """A three-way merge of each diff in turn."""
    tree = dict(tree)
    for diff in diffs:
        for spot, (old, new) in diff.items():
            if tree.get(spot) not in (old, new):
                raise SpotConflictError(spot)
            tree[spot] = new
    return {spot: line for spot, line in tree.items() if line}


def applies_whole(tree, *diffs):
    """Whether each diff finds all that it changes as it expects."""
    for diff in diffs:
        if any(tree.get(spot) != old for spot, (old, _) in diff.items()):
            return False
        tree = patched(tree, diff)
    return True


def diff_of(before, after):
    pairs = {spot: (before.get(spot), after.get(spot)) for spot in before | after}
    return {spot: (old, new) for spot, (old, new) in pairs.items() if old != new}


def inverse(diff):
    return {spot: (new, old) for spot, (old, new) in diff.items()}


def interdiff(earlier, later):
    """What turns the result of one version of a change into that of another."""
    start = {spot: old for spot, (old, _) in (earlier | later).items() if old}
    return diff_of(patched(start, earlier), patched(start, later))


def files_of(tree):
    """The lines of each file, by path."""
    files = {spot.file: line.split("\n") for spot, line in tree.items() if spot.slot == WHOLE}
    for file in SHARED_FILES:
        lines = files[tree[Spot(file, NAME)]] = []
        for n in range(SLOTS):
            lines += [f"// {file} {n} begins", tree.get(Spot(file, n)), f"// {file} {n} ends"]
    return {path: [line for line in lines if line] for path, lines in files.items()}


def in_words(diff):
    def one(spot, old, new):
        if spot.slot == NAME:
            return f"{old} renamed to {new}"
        lines = " ".join(sign + line for sign, line in (("-", old), ("+", new)) if line)
        return f"{lines} in {spot.file}"

    return ", ".join(one(spot, *pair) for spot, pair in diff.items())
