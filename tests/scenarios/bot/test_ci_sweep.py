"""Kill each `ci` verb after a write. Its rerun, in a fresh clone, starts the job once."""

import pytest

from tests.support.actions import Outcome, Runner
from tests.support.ci import ON_ACTIONS, comments, lane, records, set_remote_lanes, statuses
from tests.support.verbs import verbs_fixture  # noqa: F401

# Starting takes a claim, a dispatch, the run's id, a status and the comment. `approve` first posts
# a status. `rerun` first records a new round and drops the old claim, and has nothing new to say.
WRITES = {"run": 5, "rerun": 5, "approve": 6}
SAMPLE = [("run", 2), ("rerun", 1), ("approve", 1)]

pytestmark = pytest.mark.long


def pytest_generate_tests(metafunc):
    every = [(verb, n + 1) for verb, most in WRITES.items() for n in range(most)]
    faults = every if metafunc.config.getoption("--every-fault") else SAMPLE
    metafunc.parametrize(("verb", "writes"), faults)


def prepare(person, verb):
    set_remote_lanes(person, lane("cuda", ON_ACTIONS, "retries = 0"))
    person.git("switch", "--create", "work")
    person.commit("Kernel", {"cuda/a": "1"})
    if verb == "approve":
        person.github.sandbox.propose_from_fork("mallory", person.path, "work")
    else:
        person.submit(*["--ci"] * (verb == "rerun"))


def test_a_rerun_finishes_the_job(verbs, alice, github, sandbox, verb, writes):
    prepare(alice, verb)
    Runner(sandbox, lambda run: Outcome("failure")).work()
    command = f"ci {verb} {alice.head() * (verb == 'approve')}"

    verbs.be_killed(1, command, writes)
    verbs.start_afresh(is_partial=True)
    answers = []
    rest = github.writes_by(lambda: answers.append(verbs.rerun()))

    assert (rest == []) == (writes == WRITES[verb])
    assert "`cuda` for #1: pending" in answers[0].text
    assert len(Runner(sandbox).waiting()) == len(records(github, "claims")) == 1
    assert (statuses(github, 1)["stacktool/cuda"], len(comments(github, 1))) == ("pending", 1)
    assert github.writes_by(verbs.rerun) == []
