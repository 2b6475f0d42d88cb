"""Several people on one repository, with every answer and every line checked against a record.

`TEAM_SEEDS=7,12` plays those seeds in place of the usual ones, and `TEAM_STEPS=9` sets the length
of a long run. With `-s`, a run that passes prints its steps too.
"""

import os

import pytest

from tests.support.team.people import People
from tests.support.team.run import KINDS, TeamRun, steps_of
from tests.support.team.script import TeamScript

# Left to chance, it takes minutes to meet every kind of step. So a short run lists its kinds, and
# chance picks who takes each step, and on which PR.
SHORT_RUNS = {
    68: "build on, amend and submit, import older version, rebase, rename, land by merge, "
    "bot lands by push",
    42: "squash, apply by hand, revert, reland, land by push, land by importer",
}
LONG_SEEDS, LONG_STEPS = (151, 335, 399, 498), 15
CHOSEN_STEPS = int(os.environ.get("TEAM_STEPS", LONG_STEPS))  # A running test sees few variables.


def kinds_of(seed, length):
    return SHORT_RUNS[seed].split(", ") if seed in SHORT_RUNS else [None] * length


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        chosen = [int(seed) for seed in os.environ.get("TEAM_SEEDS", "").split(",") if seed]
        long_seeds = LONG_SEEDS if metafunc.config.getoption("--every-fault") else ()
        metafunc.parametrize("seed", chosen or [*SHORT_RUNS, *long_seeds])


def test_every_command_agrees_with_the_record_and_no_line_is_lost(github, bot, clone_as, seed):
    kinds = kinds_of(seed, CHOSEN_STEPS)
    run = TeamRun(TeamScript(seed), People(github, bot, clone_as))
    try:
        run.play(kinds, is_thorough=seed not in SHORT_RUNS)
    finally:
        print(f"Seed {seed}:", *run.log, sep="\n")

    if run.has_failed:
        pytest.fail(
            "The disagreements with the record are marked with ! in the steps below.\n"
            f"To replay: TEAM_SEEDS={seed} pytest tests/scenarios/test_team_state_machine.py",
            pytrace=False,
        )


def test_the_seeds_take_every_kind_of_step():
    seeds = [*SHORT_RUNS, *LONG_SEEDS]
    runs = (steps_of(TeamScript(seed), kinds_of(seed, LONG_STEPS)) for seed in seeds)
    assert {step.kind for steps in runs for step in steps} == {"opening", *KINDS}
