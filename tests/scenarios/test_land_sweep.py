"""Fail each remote call of a landing, and let landers race. Every change lands exactly once.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

from itertools import product

import pytest

from tests.support.faults import calls_of, faults_of, place_of_write, run_and_be_killed
from tests.support.landing import approved_stack, assert_finished, titles_on

# The calls of a clean landing of two PRs.
CALLS = {
    "push": "------WW-WW--W",
    "merge": "------W-----WW-----W-------W--WWW-----WW-----W------W--W",
}
SAMPLE = [
    ("push", 1, "after", "kill"),
    ("push", 2, "after", "drop"),
    ("push", 3, "after", "502"),
    ("merge", 4, "after", "kill"),
    ("merge", 7, "after", "kill"),
]


EVERY_FAULT = [(route, *fault) for route, calls in CALLS.items() for fault in faults_of(calls)]


def pytest_generate_tests(metafunc):
    is_full = metafunc.config.getoption("--every-fault")
    if "how" in metafunc.fixturenames:
        sample = [(route, place_of_write(CALLS[route], n), *fault) for route, n, *fault in SAMPLE]
        metafunc.parametrize(("route", "call", "when", "how"), EVERY_FAULT if is_full else sample)
    if "targets" in metafunc.fixturenames:
        eight = [1, 2, 3, 3, 4, 5, 5, 2]
        races = list(product(CALLS, [eight])) if is_full else [("push", [2, 3, 5])]
        metafunc.parametrize(("route", "targets"), races)


def prepare(alice, route):
    approved_stack(alice, "A", "B")
    if route == "merge":
        alice.github.sandbox.protect("main", approvals=1)


@pytest.mark.parametrize("route", CALLS)
def test_the_sweep_knows_every_call(alice, github, route):
    prepare(alice, route)

    assert calls_of(alice, ["land", "2"]) == CALLS[route]


def test_a_rerun_finishes_the_job(alice, clone_as, github, sandbox, route, call, when, how):
    prepare(alice, route)

    if how == "kill":
        run_and_be_killed(alice, ["land", "2"], call, when)
        # Nothing that a rerun needs is kept in the clone.
        clone_as("bob").run("land", 2)
    else:
        sandbox.fail_request(call, when, how)
        alice.run("land", 2)

    assert titles_on(github) == ["A (#1)", "B (#2)"]
    assert_finished(github, [1, 2])
    assert github.writes_by(lambda: alice.run("land")) == []


def test_racing_landers_land_each_change_once_and_in_order(alice, clone_as, github, route, targets):
    approved_stack(alice, "A", "B", "C")
    alice.git("switch", "--create", "other", "origin/main")
    approved_stack(alice, "X", "Y")
    if route == "merge":
        github.sandbox.protect("main", approvals=1)
    landers = [clone_as(["alice", "bob"][place % 2]) for place in range(len(targets))]

    racing = [lander.spawn("land", str(n)) for lander, n in zip(landers, targets, strict=True)]
    said = [process.communicate()[1] for process in racing]

    assert [process.returncode for process in racing] == [0] * len(targets), said
    titles = titles_on(github)
    assert [title for title in titles if title[0] in "ABC"] == ["A (#1)", "B (#2)", "C (#3)"]
    assert [title for title in titles if title[0] not in "ABC"] == ["X (#4)", "Y (#5)"]
    assert_finished(github, range(1, 6))
