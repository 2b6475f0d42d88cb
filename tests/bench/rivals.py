"""stacktool against unmodified ghstack 0.18, in one sandbox with latency. Run by `make bench`."""

import argparse
import os
import sys
from statistics import median
from typing import NamedTuple

from tests.bench import floors, profiles
from tests.bench.arena import PROGRAMS, open_arena
from tests.bench.jobs import Job

SIZES = (10, 50)


class Row(NamedTuple):
    label: str
    targets: dict[int, float]  # times faster than ghstack, by size
    repeats: tuple[int, int]  # up to ten commits, and above


ROWS = {
    "unchanged": Row("submit, nothing changed", {10: 4, 50: 6}, (5, 3)),
    "top": Row("submit, top amended", {10: 2, 50: 2.5}, (5, 3)),
    "bottom": Row("submit, bottom amended", {10: 1.5, 50: 2}, (5, 3)),
    "first": Row("first submit", {10: 1.2, 50: 1.2}, (3, 3)),
    "land": Row("land", {10: 5, 50: 10}, (3, 1)),
    "help": Row("--help", {0: 4}, (15, 15)),
}


class Result(NamedTuple):
    runs: list
    git_processes: int

    @property
    def seconds(self):
        return median(run.seconds for run in self.runs)


def compare(arena, row, size, tools, repeats):
    """The tools take turns. The run that counts processes also warms bytecode and caches."""
    jobs, results = {tool: Job(arena, row, tool, size) for tool in tools}, {}
    for tool, job in jobs.items():
        job.set_up()
        run, processes = arena.count_git_processes(*job.command)
        job.check(run)
        results[tool] = Result([], processes)
    for _ in range(repeats):
        for tool, job in jobs.items():
            job.set_up()
            run = arena.run(*job.command, latency=True)
            job.check(run)
            if tool == "stacktool":
                assert run.most_in_flight <= floors.MOST, f"{run.most_in_flight} were in flight"
            results[tool].runs.append(run)
    return results


def show(row, size, results):
    ours, theirs = results.get("stacktool"), results.get("ghstack")
    runs = len((ours or theirs).runs)
    commits = f", {size} commits" if size else ""
    print(f"\n{ROWS[row].label}{commits}: {f'median of {runs} runs' if runs > 1 else 'one run'}")
    for tool, result in results.items():
        run, cpu = result.runs[-1], median(run.cpu for run in result.runs)
        print(
            f"  {tool:10}{result.seconds:8.3f}{cpu:7.2f}{run.count('rest', 'graphql'):10}"
            f"{run.count('push'):8}{run.count('fetch'):9}{result.git_processes:15}"
            f"{max(run.most_in_flight for run in result.runs):11}"
        )
    if floor := floors.floor(row, size):
        print(f"  {'floor':10}{floor:8.3f} = {floors.spelled_out(row, size)}")


def explain(arena, job, with_timeline):
    job.set_up()
    run, shares = profiles.profile(arena, job.command)
    job.check(run)
    profiles.show_profile(run, shares)
    if with_timeline:
        profiles.show_timeline(run)


def summarize(table):
    """Returns how many missed their targets."""
    missed = 0
    print(f"\n{'':28}{'ghstack':>9}{'stacktool':>10}{'faster':>8}{'target':>12}{'x floor':>9}")
    for (row, size), results in table.items():
        ours, theirs = (results[t].seconds if t in results else None for t in PROGRAMS)
        ratio = theirs / ours if ours and theirs else None
        target, floor = ROWS[row].targets.get(size), floors.floor(row, size)
        verdict = "" if not (ratio and target) else " met" if ratio >= target else " MISSED"
        missed += verdict == " MISSED"
        print(
            f"{ROWS[row].label:24}{size or '':>4}{_figure(theirs, 3):>9}{_figure(ours, 3):>10}"
            f"{_figure(ratio, 2):>8}{str(target or '-') + verdict:>12}"
            f"{_figure(ours / floor if ours and floor else None, 2):>9}"
        )
    return missed


def _figure(value, digits):
    return "-" if value is None else f"{value:.{digits}f}"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.rivals", description=__doc__)
    parser.add_argument("--rows", nargs="+", choices=ROWS, default=list(ROWS))
    parser.add_argument("--sizes", nargs="+", type=int, choices=range(2, 51), metavar="2..50")
    parser.add_argument("--tool", choices=PROGRAMS, help="run only this one")
    parser.add_argument("--repeats", type=int, help="by default, fewer for the slow rows")
    parser.add_argument("--profile", action="store_true", help="show where our time goes")
    parser.add_argument("--timeline", action="store_true", help="and list its HTTP requests")
    arguments = parser.parse_args()
    if arguments.repeats is not None and arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    if arguments.tool != "stacktool" and not PROGRAMS["ghstack"].exists():
        parser.error("ghstack is missing; run tests/conformance/install-tools")
    return arguments


def main():
    arguments, table = parse_arguments(), {}
    tools = [arguments.tool] if arguments.tool else list(PROGRAMS)
    sys.stdout.reconfigure(line_buffering=True)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. Every run's result is checked.")
    print(f"{'':12} seconds    CPU  requests  pushes  fetches  git processes  in flight")
    with open_arena() as arena:
        for row in arguments.rows:
            for size in [0] if row == "help" else arguments.sizes or SIZES:
                repeats = arguments.repeats or ROWS[row].repeats[size > 10]
                table[row, size] = compare(arena, row, size, tools, repeats)
                show(row, size, table[row, size])
                if (arguments.profile or arguments.timeline) and "stacktool" in tools:
                    explain(arena, Job(arena, row, "stacktool", size), arguments.timeline)
    return 1 if summarize(table) else 0


if __name__ == "__main__":
    sys.exit(main())
