"""Fail each call of `revert --submit` and `backport`, and revert random changes.

`make test` runs a fixed sample; `make sweep` runs every point and many more seeds.
"""

import random
import shlex
from collections.abc import Callable
from dataclasses import dataclass

from tests.support.faults import COMMENT, OPEN_PULLS, PUSH
from tests.support.reverts import (  # noqa: F401
    branches,
    change,
    comments,
    labels,
    land_pull,
    repo_fixture,
)
from tests.support.sweeps import combine, sweep


def one_change(person):
    person.git("push", "origin", "HEAD:refs/heads/release")
    land_pull(person, "A", {"a.c": "1\n"})


def two_changes(person):
    one_change(person)
    land_pull(person, "B", {"a.c": "2\n"})


@dataclass(frozen=True)
class Scenario:
    prepare: Callable
    command: tuple[str, ...]
    originals: int
    labels: list[str]


REVERT = ("revert", "1", "-m", "Hangs", "--submit")
PROPOSED = ["revert-proposed"]
STACK = (*REVERT, "--with-dependents")
BACKPORT = ("backport", "1", "--onto", "release")
SCENARIOS = {
    "revert": Scenario(one_change, REVERT, 1, PROPOSED),
    "stack": Scenario(two_changes, STACK, 2, PROPOSED),
    "backport": Scenario(one_change, BACKPORT, 1, []),
}


def pytest_generate_tests(metafunc):
    if "seed" in metafunc.fixturenames:
        is_full = metafunc.config.getoption("--every-fault")
        metafunc.parametrize("seed", range(100 if is_full else 4))


@sweep(
    "name",
    [
        ("revert", PUSH, "after", "kill"),
        ("stack", OPEN_PULLS, "after", "502"),
        ("backport", COMMENT, "after", "drop"),
    ],
    every=combine(SCENARIOS),
)
def test_a_rerun_finishes_the_job(alice, bob, github, name, fault):
    scenario = SCENARIOS[name]
    bob.set_up(scenario.prepare)
    command = (*scenario.command, "--json")

    outcome = fault.run(alice, *command)
    if fault.kills:
        bob.push_to_trunk("Meanwhile")
        outcome = alice.run(*command)
    (head,) = set(outcome.column("head"))

    assert github.writes_by(lambda: alice.run(*command)) == []
    pulls = github.pulls()[scenario.originals :]
    assert [(pull["head"]["ref"], pull["state"]) for pull in pulls] == [(head, "open")]
    assert github.files(pulls[0]["number"]) == ["a.c"]
    assert set(branches(github)) == {"main", "release", head}
    for number in range(1, scenario.originals + 1):
        assert (len(comments(github, number)), labels(github, number)) == (1, scenario.labels)


class RandomChange:
    """Edits of every kind, in files where many lines repeat, and later edits beside them."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.files = {f"d{n % 2}/f{n}.c": self._lines(self.random.randint(8, 30)) for n in range(5)}
        self.modes = dict.fromkeys(self.files, "100644")

    def _lines(self, count):
        endings = ["\n"] * 9 + ["\r\n"]
        choice = self.random.choice
        return [
            choice(["}", "", "sync();", *[f"v{self.random.getrandbits(30)};"] * 5])
            + choice(endings)
            for _ in range(count)
        ]

    def snapshot(self, names):
        texts = {name: "".join(lines) for name, lines in self.files.items()}
        return {name: (self.modes[name], texts[name]) if name in texts else None for name in names}

    def edit(self, edits):
        touched = {}
        for _ in range(edits):
            name, roll = self.random.choice(list(self.files)), self.random.random()
            new = f"d0/n{self.random.getrandbits(20)}.c"
            touched[name] = None
            if roll < 0.7 or len(self.files) < 3:
                at, lines = self.random.randint(0, len(self.files[name])), self.files[name]
                lines[at : at + self.random.randint(0, 2)] = self._lines(self.random.randint(0, 3))
            elif roll < 0.76:
                self.files[name] = [*self.files[name], self.random.choice(["end", "\0"])]
            elif roll < 0.82:
                self.modes[name] = "100755"
            elif roll < 0.88:
                del self.files[name]
            else:
                self.files[new] = self.files.pop(name) if roll < 0.95 else self._lines(4)
                self.modes[new], touched[new] = self.modes[name], None
        return self.snapshot(touched)


def guard_what_can_be(repo, flags):
    flags = [*flags, "--keep-on=rocm", "--condition=AMD"]
    tried = repo.revert(*flags, "--json", expect=None)
    assert tried.code in (0, 3), tried.err
    if tried.code and "`--exclude" in (hint := tried.json["error"]["hint"]):
        repo.revert(*flags, *shlex.split(hint.split("`")[-2]))


def test_reverts_add_up_and_a_reland_restores_the_tree(repo, seed):
    scenario = RandomChange(seed)
    repo.land(("Start\n", scenario.snapshot(scenario.files)))
    target = repo.land(change(100, scenario.edit(8)))
    while True:  # Until the later edits are ones that git can revert across.
        files, modes = (
            {name: list(lines) for name, lines in scenario.files.items()},
            dict(scenario.modes),
        )
        tip = repo.land(("Later\n", scenario.edit(scenario.random.randint(0, 3))))
        repo.git(
            "revert", "--no-edit", "--strategy-option=diff-algorithm=histogram", target, check=False
        )
        by_git, today = repo.tree(), repo.tree(tip)
        repo.git("reset", "--hard", tip if by_git != today else target)
        if by_git != today:
            break
        scenario.files, scenario.modes = files, modes
    hunks = [h["hunk"] for h in repo.run("revert", "D100", "--list-hunks", "--json").json["hunks"]]

    repo.revert(*(f"--hunk={hunk}" for hunk in hunks))
    assert repo.tree() == by_git

    repo.git("reset", "--hard", tip)
    part = scenario.random.sample(hunks, scenario.random.randint(1, max(len(hunks) - 1, 1)))
    if seed % 4 < 2:
        repo.revert(*(f"--hunk={hunk}" for hunk in part))
    else:
        guard_what_can_be(repo, [f"--hunk={hunk}" for hunk in part])
    if seed % 2:
        partly = repo.git("rev-parse", "HEAD")
        repo.run("reland", "D100")
        assert repo.tree() == today
        repo.git("reset", "--hard", partly)
    repo.revert("--here")
    assert repo.tree() == by_git

    repo.push()
    assert repo.show()["state"] == "reverted"
    repo.run("reland", "D100")
    assert repo.tree() == today
