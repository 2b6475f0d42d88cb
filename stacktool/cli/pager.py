"""Long output: through git's pager on a terminal, and straight out anywhere else."""

import signal
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from stacktool.cli.invocation import Invocation
from stacktool.git import passthrough

_GITS_DEFAULTS = {"LESS": "FRX", "LV": "-c"}
_COULD_NOT_RUN = (126, 127)


def page(invocation: Invocation, command: str, lines: Sequence[str]) -> None:
    """The lines are inert already, apart from their `click.style`."""
    terminal = invocation.terminal
    terminal.stop()
    pager = passthrough.pager(invocation.clone, command) if lines and sys.stdout.isatty() else None
    if pager:
        text = "".join(f"{line}\n" for line in lines)
        text = text if terminal.has_colour(sys.stdout) else click.unstyle(text)
        env = {**_GITS_DEFAULTS, **invocation.env}
        if _feed(pager, text.encode(sys.stdout.encoding, "replace"), env) not in _COULD_NOT_RUN:
            return
    terminal.show_lines(lines)


def write_exactly(content: bytes) -> None:
    """An unbuffered stdout may take only a part, and reports a closed pipe at the next write."""
    sys.stdout.flush()
    rest = memoryview(content)
    while rest:
        rest = rest[sys.stdout.buffer.write(rest) :]


def _feed(pager: str, content: bytes, env: dict[str, str]) -> int:
    process = subprocess.Popen(pager, shell=True, stdin=subprocess.PIPE, env=env)
    # Ctrl-C is the pager's now. Leaving before it does would wreck the terminal.
    before = signal.signal(signal.SIGINT, signal.SIG_IGN)
    try:
        with suppress(BrokenPipeError):
            process.communicate(content)
        return process.wait()
    finally:
        signal.signal(signal.SIGINT, before)
