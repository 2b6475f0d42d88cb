"""Kill each command at a remote call. A rerun, even in a fresh clone, ends as a clean run does."""

from itertools import product

import pytest

from tests.support.bot_commands import assert_on_trunks_tip, commands_fixture  # noqa: F401
from tests.support.faults import MERGE, OPEN_PULLS, PUSH, rest
from tests.support.landing import ordinary_pull, titles_on
from tests.support.reverts import branches, comments, labels, land_pull
from tests.support.sweeps import KILLS, combine, sweep

COMMANDS = {
    "revert": "revert -m Hangs",
    "revert-by-merge": "revert -m Hangs",
    "reland": "reland",
    "backport": "backport --onto release",
    "classic": "rebase",
    "capped": "rebase",
    "direct": "rebase",
    "ordinary": "rebase",
}
MOST_WRITES = dict(zip(COMMANDS, [3, 7, 2, 3, 2, 3, 2, 1], strict=True))

pytestmark = pytest.mark.long


def prepare(person, case):
    if case == "ordinary":
        person.stack("A")
        ordinary_pull(person, "work", "A")
    elif COMMANDS[case] == "rebase":
        person.stack("A", "B")
        person.run("submit", *["--direct"] * (case == "direct"))
    if COMMANDS[case] == "rebase":
        person.push_to_trunk("News")
        return
    if case == "revert-by-merge":
        person.push_to_trunk("Policy", {".stacktool.toml": '[land]\nvia = "merge"\n'})
    person.git("push", "origin", "HEAD:refs/heads/release")
    land_pull(person, "A", {"a.c": "1\n"})
    if case == "reland":
        person.run("revert", "1", "-m", "Hangs", "--land")


def assert_done_once(github, case, answer):
    pulls = github.pulls()
    said = [len(comments(github, pull["number"])) for pull in pulls]
    if case.startswith("revert"):
        assert sum(title.startswith("Revert") for title in titles_on(github)) == 1
        assert (said, labels(github, 1)) == ([1] * (1 + (case != "revert")), ["reverted"])
        assert branches(github) == ["main", "release"]
        assert github.git("rev-parse", "main") in answer.text
        assert answer.pushed_trunk == "main"
    elif case == "ordinary":
        assert github.git("rev-list", "--count", "main..work") == "2"
    elif COMMANDS[case] == "rebase":
        assert_on_trunks_tip(github, {1: "a.txt", 2: "b.txt"})
        moved = [
            ref for ref, old, _ in github.ref_moves if old and ref.endswith(("/base", "/head"))
        ]
        assert len(moved) == len(set(moved)) >= 2
        assert (said, answer.new_heads) == ([int(case == "direct")] * 2, (1, 2))
    else:
        head = pulls[-1]["head"]["ref"]
        assert (said, answer.new_heads) == ([1, 0], (2,))
        assert branches(github) == sorted(["main", "release", head])
        assert github.git("rev-list", "--count", head, "^main", "^release") == "1"


@sweep(
    "case clone",
    [
        ("revert", "fresh", PUSH, "after", "kill"),
        ("revert-by-merge", "fresh", MERGE, "after", "kill"),
        ("reland", "fresh", OPEN_PULLS, "after", "kill"),
        ("backport", "fresh", PUSH, "after", "kill"),
        ("classic", "fresh", PUSH, "after", "kill"),
        ("direct", "fresh", PUSH, "after", "kill"),
        ("ordinary", "fresh", rest("PUT", "update-branch"), "after", "kill"),
    ],
    every=combine(product(COMMANDS, ["same", "fresh"]), KILLS),
)
def test_a_rerun_finishes_the_job(commands, alice, github, case, clone, fault):
    alice.set_up(prepare, case)
    github.sandbox.cap_refs_per_push(2 if case == "capped" else None)

    first = github.writes_by(lambda: commands.be_killed(1, COMMANDS[case], fault))
    if clone == "fresh":
        commands.start_afresh(is_partial=True)
    answers = []
    second = github.writes_by(lambda: answers.append(commands.rerun()))

    assert len(first) + len(second) <= MOST_WRITES[case]
    assert_done_once(github, case, answers[0])
