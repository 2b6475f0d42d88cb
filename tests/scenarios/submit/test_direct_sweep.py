"""Fail each remote call of a direct submit and of its landing, and live random lives in it.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

import random

import pytest
from hypothesis import Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.scenarios.test_state_machine import DirectStackLife
from tests.support.direct import (
    approved_direct_stack,
    assert_comments_list_the_stack,
    assert_landed,
    assert_only_direct_branches,
    direct_stack,
    files_ever_shown,
    submit_direct,
)
from tests.support.faults import COMMENT, EDIT_PULL, MERGE, WRITE, push_to
from tests.support.landing import titles_on
from tests.support.promises import assert_branches_only_moved_forward
from tests.support.sweeps import KILLS, combine, sweep


def first(alice):
    alice.stack("A", "B")
    return ["submit", "--direct"]


def reordered(alice):
    """The top goes to the bottom, so that both other heads end up in their own bases."""
    direct_stack(alice, "A", "B", "C")
    alice.rebase_interactively("pick 2", "pick 0", "pick 1")
    return ["submit"]


def converted(alice):
    alice.submitted_stack("A", "B")
    return ["submit", "--direct"]


def landing_by(route):
    def prepare(alice):
        approved_direct_stack(alice, route, "A", "B")
        return ["land", "2"]

    return prepare


SCENARIOS = {
    "first": first,
    "reordered": reordered,
    "converted": converted,
    "push": landing_by("push"),
    "merge": landing_by("merge"),
}


def pytest_generate_tests(metafunc):
    if "orders" in metafunc.fixturenames:
        is_full = metafunc.config.getoption("--every-fault")
        shuffles = [random.Random(n).sample(range(4), 4) for n in range(10)]
        metafunc.parametrize(
            "orders", [[[0, 2, 1, 3]] * 10, shuffles] if is_full else [shuffles[:1]]
        )


# With "undo", the author puts the commits back in their order before the rerun.
@sweep(
    "scenario then",
    [
        ("first", "rerun", COMMENT, "after", "drop"),
        ("reordered", "rerun", push_to("3/head"), "after", "kill"),
        ("reordered", "undo", EDIT_PULL.nth(2), "after", "kill"),
        ("merge", "rerun", MERGE, "after", "502"),
    ],
    # A fault before a request leaves what one after the write before it does.
    every=combine(
        ((scenario, "rerun") for scenario in SCENARIOS), [*KILLS, (WRITE, "after", "drop")]
    )
    + combine([("reordered", "undo")], KILLS),
)
def test_a_rerun_finishes_the_job(alice, github, scenario, then, fault):
    words = SCENARIOS[scenario](alice)

    fault.run(alice, *words)
    if then == "undo":
        alice.rebase_interactively("pick 1", "pick 2", "pick 0")

    if words[0] == "land":
        alice.run(*words)
        assert titles_on(github) == ["A (#1)", "B (#2)"]
        assert_landed(github, [1, 2])
        return
    changes = submit_direct(alice, *words[1:]).changes
    assert_only_direct_branches(github, changes)
    assert_comments_list_the_stack(alice, changes)
    assert_branches_only_moved_forward(github)
    for change in changes:
        assert files_ever_shown(github, change["pr"]) == {f"{change['title'].lower()}.txt"}
    github.assert_cost(lambda: alice.run("submit"), graphql=1)


def test_no_run_of_reorders_merges_a_pull_request_or_shows_other_files(alice, bob, github, orders):
    direct_stack(alice, "A", "B", "C", "D")

    for turn, order in enumerate(orders):
        if turn % 3 == 2:
            bob.push_to_trunk(f"Trunk{turn}")
            alice.rebase_on_trunk()
        alice.rebase_interactively(*(f"pick {place}" for place in order))
        changes = submit_direct(alice).changes

    assert_only_direct_branches(github, changes)
    for change in changes:
        assert files_ever_shown(github, change["pr"]) == {f"{change['title'].lower()}.txt"}


@pytest.mark.long
def test_the_promises_hold_through_any_life_of_a_direct_stack(clone_as, github, request):
    if not request.config.getoption("--every-fault"):
        life = DirectStackLife(clone_as, github)
        for step, *arguments in [
            (life.start,),
            (life.reorder, 2, 0),
            (life.split, 1),
            (life.rebase,),
            (life.submit_part, 2, "--stack"),
            (life.land_the_bottom,),
            (life.submit_all,),
        ]:
            step(*arguments)
            life.nothing_is_merged_duplicated_stray_or_lost()
        life.teardown()
        return
    effort = settings(max_examples=12, stateful_step_count=14, phases=[Phase.generate])
    run_state_machine_as_test(seed(1)(lambda: DirectStackLife(clone_as, github)), settings=effort)
