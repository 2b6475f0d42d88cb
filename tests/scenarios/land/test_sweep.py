"""Fail each remote call of a landing, and let landers race. Every change lands exactly once.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

from itertools import product

from tests.support.faults import COMMENT, MERGE, PUSH, push_to
from tests.support.landing import approved_stack, assert_finished, titles_on
from tests.support.sweeps import combine, sweep

ROUTES = ["push", "merge"]


def pytest_generate_tests(metafunc):
    is_full = metafunc.config.getoption("--every-fault")
    if "targets" in metafunc.fixturenames:
        eight = [1, 2, 3, 3, 4, 5, 5, 2]
        races = list(product(ROUTES, [eight])) if is_full else [("push", [2, 3, 5])]
        metafunc.parametrize(("route", "targets"), races)


def prepare(alice, route):
    approved_stack(alice, "A", "B")
    if route == "merge":
        alice.github.sandbox.protect("main", approvals=1)


@sweep(
    "route",
    [
        ("push", PUSH, "after", "kill"),
        ("push", PUSH, "after", "drop"),
        ("push", COMMENT, "after", "502"),
        ("merge", MERGE, "after", "kill"),
        ("merge", push_to("2/base"), "after", "kill"),
    ],
    every=combine(ROUTES),
)
def test_a_rerun_finishes_the_job(alice, clone_as, github, route, fault):
    prepare(alice, route)

    fault.run(alice, "land", "2")
    if fault.kills:
        # Nothing that a rerun needs is kept in the clone.
        clone_as("bob").run("land", 2)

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
