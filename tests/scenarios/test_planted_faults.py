"""Changes with planted faults, whose pushes, checks and approvals come in any order.

`PLANTED_SEEDS=7,12` plays those seeds in place of the usual ones, and `PLANTED_HAZARDS=9` sets how
many hazards each meets. With `-s`, a run that passes prints its steps too.
"""

import os
from random import Random

from stacktool.ci.executors.settings import ExecutorSettings
from tests.support.bot import Bot
from tests.support.planted import stories
from tests.support.planted.lanes import RunLog
from tests.support.planted.project import Project

# The usual seeds list the hazards and then the ending of each story, so that each is met at the
# least cost. Chance picks the people, the stacks and the order. For other seeds it picks all.
LISTED_STORIES = {
    1: [
        "approval by one who amended > ask the bot early",
        "missing report, fault behind the trunk's > ignore failing",
    ],
    2: [
        "crash, failure every other run, amend after approval, hang > the bot lands",
        "failure before a pipe, the trunk's fault alone, late lint > land one by one",
    ],
    3: [
        "failure on an earlier line, use of an undeclared input, lint error > force",
        "failing test with status 0, fault in an input outside the lane's paths, "
        "approval by one who pushed > land after a failure of the machine",
    ],
    4: [
        "failing test, rebase after a red lint, approval by a reader, "
        "rebase onto other inputs > land"
    ],
}
QUICK_SEEDS, SWEEP_SEEDS = [1], [2, 3, 4]
CHOSEN_SEEDS = [int(seed) for seed in os.environ.get("PLANTED_SEEDS", "").split(",") if seed]
CHOSEN_LENGTH = int(os.environ.get("PLANTED_HAZARDS", "8"))


def plots_of(seed):
    listed = (story.split(" > ") for story in LISTED_STORIES.get(seed, ()))
    plots = [(hazards.split(", "), ending) for hazards, ending in listed]
    return plots or stories.deal(Random(seed), CHOSEN_LENGTH)


def route_of(seed):
    return "merge" if seed % 4 == 0 else "push"


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        is_sweep = metafunc.config.getoption("--every-fault")
        metafunc.parametrize("seed", CHOSEN_SEEDS or (SWEEP_SEEDS if is_sweep else QUICK_SEEDS))


def test_what_is_sound_and_approved_lands_and_nothing_else_without_a_waiver(
    github, clone_as, tmp_path_factory, seed
):
    executors = ExecutorSettings(("local",))
    bot = Bot(github, tmp_path_factory.mktemp("bot"), executor_settings=executors)
    choices = {"route": route_of(seed), "has_lint_workflow": seed % 3 == 1}
    with RunLog() as run_log:
        project = Project(github, bot, clone_as, run_log, **choices)
        try:
            stories.play(project, Random(seed), plots_of(seed))
        finally:
            print(f"PLANTED_SEEDS={seed}, landing by {project.route}:")
            print(*project.transcript, sep="\n")


def test_the_usual_seeds_meet_every_hazard_ending_and_route():
    plots = [plot for seed in (*QUICK_SEEDS, *SWEEP_SEEDS) for plot in plots_of(seed)]
    assert {hazard for hazards, _ in plots for hazard in hazards} == set(stories.HAZARDS)
    assert {ending for _, ending in plots} == set(stories.ENDINGS)
    assert set(map(route_of, SWEEP_SEEDS)) == {"push", "merge"}
