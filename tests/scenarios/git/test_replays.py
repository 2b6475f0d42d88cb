"""Replays that were made together, from guesses, equal those that are made one by one."""

import os
from itertools import pairwise

import pytest

from stacktool.git.clone import Clone
from stacktool.git.merging import Merger


def lines(**changed):
    return "".join(f"{changed.get(f'n{n}', n)}\n" for n in range(30))


START = {"k.c": lines(), "d/one.c": "one\n", "d/two.c": "two\n"}
SCENARIOS = {
    "apart": (
        {"k.c": lines(n0="t")},
        [{"k.c": lines(n9="a")}, {"b": "b"}, {"k.c": lines(n20="c")}],
    ),
    "the guess keeps what the stack takes back": (
        {"k.c": lines(n0="same")},
        [{"k.c": lines(n0="same"), "a": "a"}, {"k.c": lines()}, {"c": "c"}, {"e": "e"}],
    ),
    "renamed": (
        {"k.c": None, "moved.c": lines()},
        [{"a": "a"}, {"k.c": lines(n9="b")}, {"k.c": lines(n9="c")}],
    ),
    "conflict": ({"k.c": lines(n0="t")}, [{"a": "a"}, {"k.c": lines(n0="b")}, {"c": "c"}]),
    "folder renamed": (
        {"d/one.c": None, "d/two.c": None, "e/one.c": "one\n", "e/two.c": "two\n"},
        [{"a": "a"}, {"b": "b"}, {"d/three.c": "three\n"}],
    ),
    "attributes in a folder": (
        {"d/.gitattributes": "* merge=union\n", "d/one.c": "trunk\n"},
        [{"a": "a"}, {"d/one.c": "stack\n"}, {"c": "c"}],
    ),
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_foreseeing_changes_no_result(alice, name):
    def tree_after(files):
        for path in (path for path, text in files.items() if text is None):
            alice.git("rm", path)
        alice.commit("Step\n", {path: text for path, text in files.items() if text})
        return alice.head("HEAD^{tree}")

    def replay(merger):
        onto = trunk
        for change in changes:
            yield (merged := merger.replay(*change, onto)).conflicts or merged.tree
            if merged.conflicts:
                return
            onto = merged.tree

    on_trunk, stack = SCENARIOS[name]
    start, trunk, tip = tree_after(START), tree_after(on_trunk), alice.head()
    alice.git("reset", "--hard", "HEAD~")
    trees = [start, *map(tree_after, stack)]
    changes, clone = list(pairwise(trees)), Clone.find(alice.path, os.environ)

    with Merger(clone, tip) as plain, Merger(clone, tip) as prepared:
        prepared.foresee(changes, trunk)
        results = list(replay(prepared))
        assert results == list(replay(plain))
    assert isinstance(results[-1], tuple) == (name in ("conflict", "folder renamed"))
