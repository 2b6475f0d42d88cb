"""Settings of the test process that save time and change no behaviour."""

import gc
import os
import shutil
import sys
from pathlib import Path

import pytest

_MEMORY = Path("/dev/shm")
_ENOUGH_BYTES = 4 << 30


def pytest_configure():
    # Without bytecode, each stacktool process that a test starts would compile the whole package.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    gc.set_threshold(100_000)
    if _memory_can_hold_repositories():
        os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", str(_MEMORY))


def pytest_collection_finish():
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def _files_of_a_passing_run_are_removed(request, tmp_path_factory):
    yield
    if not request.session.testsfailed:
        shutil.rmtree(tmp_path_factory.getbasetemp(), ignore_errors=True)


def _memory_can_hold_repositories():
    """Containers tend to make it small, and to forbid programs in it, which hooks are."""
    if sys.platform != "linux" or not os.access(_MEMORY, os.W_OK):
        return False
    disk = os.statvfs(_MEMORY)
    return disk.f_bavail * disk.f_frsize > _ENOUGH_BYTES and not disk.f_flag & os.ST_NOEXEC
