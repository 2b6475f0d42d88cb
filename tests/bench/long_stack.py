"""Long stacks under GitHub's limit of 80 pieces of content a minute. Run by `make bench`."""

import argparse
import sys
import time
from pathlib import Path

from tests.bench.arena import open_arena
from tests.bench.jobs import assert_submitted, title, write_stack
from tests.support.content_limit import ContentLimit

MOST_MEGABYTES = 150
READINGS = {"new PRs": False, "every write": True}


def submit(arena, size, counts_edits, latency):
    """Returns one line of the table."""
    skipped = arena.folder / "skipped"
    skipped.write_text("0")
    limit = ContentLimit(
        arena.sandbox, lambda: time.time() + float(skipped.read_text()), counts_edits=counts_edits
    )
    program = (sys.executable, "-P", Path(__file__).with_name("unhurried.py"), arena.folder)
    run = arena.run(*program, "submit", "--yes", latency=latency)
    arena.sandbox.clear_faults()
    assert_submitted(arena, size)
    assert run.most_in_flight <= 5
    megabytes = float((arena.folder / "megabytes").read_text())
    assert megabytes < MOST_MEGABYTES
    writes = sum(request["writes"] for request in run.log if request["kind"] == "graphql")
    return (
        f"{size:8}{run.seconds:9.1f}{float(skipped.read_text()):9.0f}{run.cpu:6.1f}"
        f"{run.count('graphql', 'rest'):10}{writes:8}{limit.refused:9}{megabytes:5.0f}"
    )


def measure(arena, size, latency):
    """One more commit changes the list in every PR."""

    def prepare():
        arena.start_afresh()
        write_stack(arena.author, size)

    for reading, counts_edits in READINGS.items():
        arena.enter(f"written-{size}", prepare)
        print(f"{'first submit':16}{reading:13}{submit(arena, size, counts_edits, latency)}")
    arena.author.amend({"kernels/more.cu": "int more;\n"}, at=f"HEAD~{size - 1}")
    print(f"{'bottom amended':16}{reading:13}{submit(arena, size, True, latency)}")
    arena.author.commit(title(size + 1), {"kernels/last.cu": "int last;\n"})
    print(f"{'one more on top':16}{reading:13}{submit(arena, size + 1, True, latency)}")


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.bench.long_stack", description=__doc__)
    parser.add_argument("--sizes", nargs="+", type=int, default=[50, 100, 200])
    parser.add_argument("--latency", action="store_true", help="as in the comparison with ghstack")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    print("Seconds of waiting are counted on an injected clock, and not spent.")
    print(f"The sandbox's latency is {'on' if arguments.latency else 'off'}.\n")
    print(f"{'':16}limit counts  commits  working  waiting   CPU  requests  writes  refused   MB")
    with open_arena() as arena:
        for size in arguments.sizes:
            measure(arena, size, arguments.latency)


if __name__ == "__main__":
    main()
