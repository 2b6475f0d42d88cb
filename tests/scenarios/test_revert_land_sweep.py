"""Fail each call of `revert --land`, with and without a PR. A rerun must finish."""

import pytest

from tests.support.faults import calls_of, faults_of, place_of_write, run_and_be_killed
from tests.support.landing import titles_on
from tests.support.reverts import branches, comments, labels, land_pull

COMMAND = ["revert", "1", "-m", "Hangs", "--land", "--with-dependents"]
CALLS = {"push": "------W--WW---WW-", "merge": "-------WW------W-------W-----WW-WW-----W"}
REVERTS = {"push": ['Revert "B" (#2)', 'Revert "A" (#1)'], "merge": ['Revert "A" (#1) (#3)']}
SAMPLE = [("push", 1, "after", "kill"), ("push", 1, "after", "drop"), ("merge", 3, "after", "kill")]
EVERY_FAULT = [(route, *fault) for route, calls in CALLS.items() for fault in faults_of(calls)]


def pytest_generate_tests(metafunc):
    if "how" in metafunc.fixturenames:
        sample = [(route, place_of_write(CALLS[route], n), *fault) for route, n, *fault in SAMPLE]
        is_full = metafunc.config.getoption("--every-fault")
        metafunc.parametrize(("route", "call", "when", "how"), EVERY_FAULT if is_full else sample)


def two_changes(person, route):
    person.push_to_trunk("Policy", {".stacktool.toml": f'[land]\nvia = "{route}"\n'})
    land_pull(person, "A", {"a.c": "1\n"})
    land_pull(person, "B", {"a.c": "2\n"})


@pytest.mark.parametrize("route", CALLS)
def test_the_sweep_knows_every_call(alice, bob, route):
    bob.opening(two_changes, route)

    assert calls_of(alice, COMMAND) == CALLS[route]


def test_a_rerun_finishes_the_job(alice, bob, github, sandbox, route, call, when, how):
    bob.opening(two_changes, route)

    if how == "kill":
        run_and_be_killed(alice, COMMAND, call, when)
    else:
        sandbox.fail_request(call, when, how)
    alice.run(*COMMAND)

    assert titles_on(github)[3:] == REVERTS[route]
    assert branches(github) == ["main"]
    assert [len(comments(github, p["number"])) for p in github.pulls()] == [1] * len(github.pulls())
    assert [labels(github, number) for number in (1, 2)] == [["reverted"]] * 2
    assert github.writes_by(lambda: alice.run(*COMMAND)) == []
