"""`submit`, `status` and `land` for ten commits, in a large repository against a tiny one.

git receives the list of the remote's refs on each push, and searches it for each ref and lease. So
the extra time inside `git push` is shown, and left out of the ratio.

CPU is that of stacktool and all its git processes, pushes included.
"""

import argparse
import gc
import json
import os
import sys
import time
from collections import defaultdict
from typing import NamedTuple

from stacktool.sandbox import Sandbox
from tests.bench import scale_repository as generated
from tests.bench.arena import Arena, open_arena
from tests.bench.scale_repository import LargeRepository, commit_text, import_commits, path_of
from tests.support.fetches import fetched_in, tracing_to
from tests.support.github import GitHubWebsite
from tests.support.person import Person

SIZE = 10
TARGET = 1.5
TINY_FILES = 40
TRUNK_MOVES = 20  # commits that others land before each `status` and `land`


class Timing(NamedTuple):
    seconds: float
    pushing: float
    cpu: float


class Site:
    """One clone, in which the whole life of a stack is played again and again."""

    def __init__(self, arena, name, latency):
        self.name, self._arena, self._latency = name, arena, latency
        self.author = Person(arena.github, "alice", arena.folder / name.replace(" ", "-"))
        self.author.env = arena.sandbox.env("alice")
        self.author.path.mkdir()
        self.runs = defaultdict(list)

    def clone(self, large=None, *, whole=True):
        author, url = self.author, self._arena.sandbox.clone_url
        if large is None:
            author.git("clone", url, ".")
            return self
        author.git("init", "--initial-branch=main")
        author.git("remote", "add", *([] if whole else ["-t", "main"]), "origin", url)
        large.copy_to(author.path / ".git", "refs/remotes/origin/", whole=whole)
        author.git("remote", "set-head", "origin", "main")
        return self

    def play(self, is_timed):
        """An untimed round warms the caches, and checks what is fetched."""
        author, github = self.author, self._arena.github
        self._arena.author, self._is_timed = author, is_timed
        stamp = time.time_ns()
        author.git("fetch", "--no-tags", "origin", "main")
        author.git("switch", "--create", f"topic-{stamp}", "origin/main")
        for number in range(SIZE):
            author.commit(f"Tune kernel {number}\n", {path_of(number): f"int at = {stamp};\n"})
        self._run("first submit", "submit")
        self._run("submit, nothing changed", "submit")
        author.amend({path_of(SIZE - 1): f"int amended = {stamp};\n"})
        self._run("submit, top amended", "submit")
        numbers = [pull["number"] for pull in github.pulls("open")]
        assert len(numbers) == SIZE
        for number in numbers:
            github.review(number)
        self._run("status", "status")
        self._run("status, trunk moved", "status", needs=self._move_trunk())
        self._run("land, trunk moved", "land", str(numbers[-1]), needs=self._move_trunk())
        assert all(github.pull(number)["merged_at"] for number in numbers)
        assert github.git("show", f"main:{path_of(SIZE - 1)}") == f"int amended = {stamp};"

    def _move_trunk(self):
        texts = [
            commit_text(
                "refs/heads/main",
                "Tune another kernel",
                {path_of(SIZE + number): f"int at = {time.time_ns()};\n"},
                "" if number else "refs/heads/main^0",
            )
            for number in range(TRUNK_MOVES)
        ]
        import_commits(self._arena.sandbox.git_dir, texts)
        self._arena.github.graphql("{ viewer { login } }")  # The sandbox notices it, untimed.
        return self._arena.github.git("rev-parse", "main")

    def _run(self, label, *words, needs=None):
        trace = self._arena.folder / "trace"
        if not self._is_timed:
            self._arena.run("stacktool", *words, env=tracing_to(trace))
            assert fetched_in(trace) == ({needs} - {None}, set()), (label, fetched_in(trace))
            return
        trace.write_text("")
        env = {"GIT_TRACE2_EVENT": str(trace)}
        run = self._arena.run("stacktool", *words, latency=self._latency, env=env)
        self.runs[label].append(Timing(run.seconds, _seconds_pushing(trace), run.cpu))


def _seconds_pushing(trace):
    events = [json.loads(line) for line in trace.read_text().splitlines()]
    pushes = {e["sid"] for e in events if e["event"] == "cmd_name" and e["hierarchy"] == "push"}
    return sum(e["t_abs"] for e in events if e["event"] == "atexit" and e["sid"] in pushes)


def _typical(timings):
    """Of the run that is the median once its pushes are left out."""
    return sorted(timings, key=lambda timing: timing.seconds - timing.pushing)[len(timings) // 2]


def show(tiny, large):
    """Returns how many missed the target."""
    print(f"\n{large.name:24}  tiny  large - in push =   net  ratio        CPU: tiny  large")
    missed = 0
    for label in large.runs:
        small, big = _typical(tiny.runs[label]), _typical(large.runs[label])
        listing = max(big.pushing - small.pushing, 0)
        ratio = (net := big.seconds - listing) / small.seconds
        missed += ratio > TARGET
        print(
            f"{label:24}{small.seconds:6.2f}{big.seconds:7.2f}{listing:10.2f}{net:8.2f}"
            f"{ratio:7.2f} {'met' if ratio <= TARGET else 'MISSED':11}"
            f"{small.cpu:5.2f}{big.cpu:7.2f}"
        )
    return missed


def _age_branches(sandbox):
    """The sandbox takes them for just pushed, and would save a record of each on every write."""
    with sandbox._site.hub.transaction(writing=True) as state:
        state.activity.clear()


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.scale", description=__doc__)
    parser.add_argument("--repeats", type=int, choices=range(1, 10), default=5, metavar="1..9")
    parser.add_argument("--latency", action="store_true", help="which hides some of the cost")
    arguments = parser.parse_args()
    gc.disable()  # With so large a history in this process, it stalls the sandbox for 0.3 s.
    with (
        open_arena() as small,
        Sandbox(small.folder / "large") as sandbox,
        GitHubWebsite(sandbox) as github,
    ):
        repository, big = LargeRepository(), Arena(sandbox, github, small.folder)
        generated.add_files(small.sandbox.git_dir, TINY_FILES)
        repository.copy_to(sandbox.git_dir, "refs/heads/")
        _age_branches(sandbox)
        tiny, *others = (
            Site(small, "Tiny", arguments.latency).clone(),
            Site(big, "A clone of the trunk", arguments.latency).clone(repository, whole=False),
            Site(big, "A clone of every branch", arguments.latency).clone(repository),
        )
        for turn in range(1 + arguments.repeats):
            for site in (tiny, *others):
                site.play(is_timed=turn > 0)
    print(
        f"{generated.COMMITS:,} commits, {generated.FILES:,} files, {3 * generated.SLOTS:,} gh/ "
        f"branches. Seconds, median of {arguments.repeats}. "
        f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}.\n"
        "No fetch listed a ref, or asked for more than the trunk's new tip."
    )
    return 1 if sum(show(tiny, site) for site in others) else 0


if __name__ == "__main__":
    sys.exit(main())
