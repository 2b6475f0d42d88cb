"""Fail each call of `revert --land`, with and without a PR. A rerun must finish."""

from tests.support.faults import run_and_be_killed
from tests.support.landing import titles_on
from tests.support.reverts import branches, comments, labels, land_pull
from tests.support.sweeps import Sweep, name_of, write

COMMAND = ["revert", "1", "-m", "Hangs", "--land", "--with-dependents"]
SWEEPS = {
    "push": Sweep(COMMAND, writes=5, most_reads=15),
    "merge": Sweep(COMMAND, writes=9, most_reads=35),
}
REVERTS = {"push": ['Revert "B" (#2)', 'Revert "A" (#1)'], "merge": ['Revert "A" (#1) (#3)']}
SAMPLE = [
    ("push", write(1), "after", "kill"),
    ("push", write(1), "after", "drop"),
    ("merge", write(3), "after", "kill"),
]
EVERY_FAULT = [(route, *fault) for route, sweep in SWEEPS.items() for fault in sweep.faults()]


def pytest_generate_tests(metafunc):
    faults = EVERY_FAULT if metafunc.config.getoption("--every-fault") else SAMPLE
    metafunc.parametrize(("route", "call", "when", "how"), faults, ids=name_of)


def two_changes(person, route):
    person.push_to_trunk("Policy", {".stacktool.toml": f'[land]\nvia = "{route}"\n'})
    land_pull(person, "A", {"a.c": "1\n"})
    land_pull(person, "B", {"a.c": "2\n"})


def test_a_rerun_finishes_the_job(alice, bob, github, sandbox, route, call, when, how):
    bob.opening(two_changes, route)
    place = SWEEPS[route].place_of(call, alice)

    if how == "kill":
        run_and_be_killed(alice, COMMAND, place, when)
    else:
        sandbox.fail_request(place, when, how)
    alice.run(*COMMAND)

    assert titles_on(github)[3:] == REVERTS[route]
    assert branches(github) == ["main"]
    assert [len(comments(github, p["number"])) for p in github.pulls()] == [1] * len(github.pulls())
    assert [labels(github, number) for number in (1, 2)] == [["reverted"]] * 2
    assert github.writes_by(lambda: alice.run(*COMMAND)) == []
