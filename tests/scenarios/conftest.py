import os
import pty
from contextlib import suppress

import pytest

from tests.support.bot import bot  # noqa: F401

_NEEDED_NAMES = {"PATH", "HOME", "USER", "LOGNAME", "LANG", "TZ", "TMPDIR", "TERM", "EDITOR"}
_NEEDED_NAMES |= {"REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE"}
_NEEDED_PREFIXES = ("GIT_", "LC_", "PYTHON", "PYTEST", "COV", "LD_", "DYLD_")


@pytest.fixture(autouse=True)
def few_variables(sealed_home, monkeypatch):
    """Each variable is copied and encoded again for each of a scenario's many processes."""
    for name in list(os.environ):
        if name not in _NEEDED_NAMES and not name.startswith(_NEEDED_PREFIXES):
            monkeypatch.delenv(name)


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
