"""How fast `show` and `revisions` are on a long history. Run by `make bench`."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from stacktool.model.commits.identifiers import RepoNames, read_identifiers, read_with_parser
from tests.bench.history import FIRST_REVISION, generate

COMMITS = 100_000
STACKTOOL = str(Path(sys.executable).with_name("stacktool"))


def run(directory, command):
    """The time in seconds, and the most memory that any one process held, in MB."""
    env = {"PATH": os.environ["PATH"], "HOME": str(directory), "GIT_CONFIG_NOSYSTEM": "1"}
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=directory, env=env, **quiet) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.perf_counter() - start, usage.ru_maxrss / (
        2**20 if sys.platform == "darwin" else 2**10
    )


def measure(directory, command, runs, before=None):
    """Medians. A slow run is paired with a `git log` of its own, since a machine's speed drifts."""
    results, ratios = [], []
    for _ in range(runs):
        if before:
            before()
        results.append(run(directory, command))
        if results[-1][0] > 1:
            ratios.append(results[-1][0] / run(directory, ["git", "log", "--format=%B"])[0])
    seconds, memory = zip(*results, strict=True)
    ratio = f"{statistics.median(ratios):6.2f} x git log" if len(ratios) == runs else ""
    return f"{statistics.median(seconds):6.2f} s {max(memory):5.0f} MB{ratio}"


def compare_readers(directory):
    """What the index's shortcut saves over the full parser, in CPU time."""
    log = ["git", "-C", directory, "log", "-z", "--format=%B", "-10000"]
    texts = subprocess.run(log, capture_output=True, text=True, check=True).stdout.split("\0")
    home = RepoNames(frozenset(["acme/kernels"]), "kernels")
    readers = {
        "a message, by the shortcut": lambda text: read_identifiers(text, text.lower(), home),
        "a message, by the parser": lambda text: read_with_parser(text, home),
    }
    for label, read in readers.items():
        start = time.process_time()
        for text in texts:
            read(text)
        print(f"{label:33}{(time.process_time() - start) / len(texts) * 1e6:6.1f} µs")


def main():
    with tempfile.TemporaryDirectory(prefix="stacktool-bench-") as name:
        directory = Path(name, "kernels")
        print(f"Generating {COMMITS:,} commits", file=sys.stderr)
        history = generate(directory, COMMITS)
        # A remote, so that the search for a token is timed too. None is found, so nothing is sent.
        remote = ["remote", "add", "origin", "https://github.invalid/acme/kernels.git"]
        subprocess.run(["git", "-C", directory, *remote], check=True)

        def forget():
            shutil.rmtree(directory / ".git/stacktool", ignore_errors=True)

        plain = [STACKTOOL, "show", f"D{FIRST_REVISION + 500}"]
        guarded = [STACKTOOL, "show", history.guarded[0]]
        listing = [STACKTOOL, "revisions", "--state", "partly-reverted"]
        cases = {
            "show, first": (plain, 7, forget),
            "show of a guarded revert, first": (guarded, 5, forget),
            "show, later": (plain, 15),
            "show of a guarded revert, later": (guarded, 15),
            "show, after 20 new commits": (plain, 9, lambda: history.extend(directory, 20)),
            "revisions --state, first": (listing, 1),
            "revisions --state, later": (listing, 1),
        }
        run(directory, plain)  # So that no timed run compiles bytecode.
        for label, case in cases.items():
            print(f"{label:33}{measure(directory, *case)}")
        compare_readers(directory)


if __name__ == "__main__":
    main()
