import os
import pty
from contextlib import suppress

import pytest


@pytest.fixture
def terminal():
    """Runs stacktool on a real terminal, and returns its exit code and all that it drew."""

    def run(person, *args, keys=b""):
        person.env = {"TERM": "xterm-256color", "COLUMNS": "80", **person.env}
        ours, theirs = pty.openpty()
        with person.spawn(*args, stdin=theirs, stdout=theirs, stderr=theirs) as process:
            os.close(theirs)
            os.write(ours, keys)
            screen = b""
            with suppress(OSError):  # How Linux says that the other side has closed.
                while chunk := os.read(ours, 4096):
                    screen += chunk
        os.close(ours)
        return process.returncode, screen.decode()

    return run
