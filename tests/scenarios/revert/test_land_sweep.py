"""Fail each call of `revert --land`, with and without a PR. A rerun must finish."""

from tests.support.faults import MERGE, PUSH
from tests.support.landing import titles_on
from tests.support.reverts import branches, comments, labels, land_pull
from tests.support.sweeps import combine, sweep

COMMAND = ["revert", "1", "-m", "Hangs", "--land", "--with-dependents"]
REVERTS = {"push": ['Revert "B" (#2)', 'Revert "A" (#1)'], "merge": ['Revert "A" (#1) (#3)']}


def two_changes(person, route):
    person.push_to_trunk("Policy", {".stacktool.toml": f'[land]\nvia = "{route}"\n'})
    land_pull(person, "A", {"a.c": "1\n"})
    land_pull(person, "B", {"a.c": "2\n"})


@sweep(
    "route",
    [
        ("push", PUSH, "after", "kill"),
        ("push", PUSH, "after", "drop"),
        ("merge", MERGE, "after", "kill"),
    ],
    every=combine(REVERTS),
)
def test_a_rerun_finishes_the_job(alice, bob, github, route, fault):
    bob.set_up(two_changes, route)

    fault.run(alice, *COMMAND)
    if fault.kills:
        alice.run(*COMMAND)

    assert titles_on(github)[3:] == REVERTS[route]
    assert branches(github) == ["main"]
    assert [len(comments(github, p["number"])) for p in github.pulls()] == [1] * len(github.pulls())
    assert [labels(github, number) for number in (1, 2)] == [["reverted"]] * 2
    assert github.writes_by(lambda: alice.run(*COMMAND)) == []
