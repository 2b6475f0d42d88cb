"""stacktool with a clock that skips its waits: `python unhurried.py FOLDER ARGS...`.

FOLDER/skipped has the seconds skipped so far, and at the end FOLDER/megabytes has the peak memory.
"""

import re
import resource
import sys
from pathlib import Path

from stacktool.cli.invocation import Invocation
from stacktool.cli.main import main
from stacktool.model.runtime import Clock


class SharedClock(Clock):
    def __init__(self, folder):
        self._folder, self._skipped = folder, 0.0

    def now(self):
        return super().now() + self._skipped

    def sleep(self, seconds):
        self._skipped += seconds
        (self._folder / "draft").write_text(str(self._skipped))
        (self._folder / "draft").replace(self._folder / "skipped")


def peak_megabytes():
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    # There, getrusage would report the parent's peak if that is higher.
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e6


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    try:
        main(sys.argv[2:], obj=Invocation(SharedClock(folder)))
    finally:
        (folder / "megabytes").write_text(str(peak_megabytes()))
