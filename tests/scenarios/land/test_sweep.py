"""Fail each remote call of a landing, and let landers race. Every change lands exactly once.

`make test` runs a fixed sample; `make sweep` runs every point.
"""

from itertools import product

from tests.support.faults import run_and_be_killed
from tests.support.landing import approved_stack, assert_finished, titles_on
from tests.support.sweeps import Sweep, name_of, write

COMMAND = ["land", "2"]
SWEEPS = {
    "push": Sweep(COMMAND, writes=4, most_reads=10),
    "merge": Sweep(COMMAND, writes=13, most_reads=46),
}
SAMPLE = [
    ("push", write(1), "after", "kill"),
    ("push", write(1), "after", "drop"),
    ("push", write(2), "after", "502"),
    ("merge", write(4), "after", "kill"),
    ("merge", write(7), "after", "kill"),
]
EVERY_FAULT = [(route, *fault) for route, sweep in SWEEPS.items() for fault in sweep.faults()]


def pytest_generate_tests(metafunc):
    is_full = metafunc.config.getoption("--every-fault")
    if "how" in metafunc.fixturenames:
        faults = EVERY_FAULT if is_full else SAMPLE
        metafunc.parametrize(("route", "call", "when", "how"), faults, ids=name_of)
    if "targets" in metafunc.fixturenames:
        eight = [1, 2, 3, 3, 4, 5, 5, 2]
        races = list(product(SWEEPS, [eight])) if is_full else [("push", [2, 3, 5])]
        metafunc.parametrize(("route", "targets"), races)


def prepare(alice, route):
    approved_stack(alice, "A", "B")
    if route == "merge":
        alice.github.sandbox.protect("main", approvals=1)


def test_a_rerun_finishes_the_job(alice, clone_as, github, sandbox, route, call, when, how):
    prepare(alice, route)
    place = SWEEPS[route].place_of(call, alice)

    if how == "kill":
        run_and_be_killed(alice, COMMAND, place, when)
        # Nothing that a rerun needs is kept in the clone.
        clone_as("bob").run("land", 2)
    else:
        sandbox.fail_request(place, when, how)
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
