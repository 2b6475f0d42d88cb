"""Running the user's command that turns a diff into a note."""

import os
import signal
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from stacktool.git import interdiffs
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair

_TIMEOUT_SECONDS = 120
_LONGEST_NOTE = 4000


def run(
    clone: Clone, command: str, trees: TreePair, variables: Mapping[str, str]
) -> tuple[str, str | None]:
    """The note, and what went wrong if anything did."""
    patch, pipe = interdiffs.exact_patch(clone, trees), subprocess.PIPE
    safe = {name: value.replace("\0", "") for name, value in variables.items()}
    with subprocess.Popen(
        ["/bin/sh", "-c", command],
        cwd=clone.runner.directory,
        env={**clone.runner.env, **safe},
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        process_group=0,
    ) as process:
        try:
            said, complaint = process.communicate(patch, _TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            return "", f"took more than {_TIMEOUT_SECONDS} seconds."
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
    if process.returncode:
        last_line = complaint.decode(errors="replace").strip().rpartition("\n")[2]
        return "", f"failed with status {process.returncode}. {last_line}".strip()
    return said.decode(errors="replace").replace("\0", "").strip()[:_LONGEST_NOTE], None
