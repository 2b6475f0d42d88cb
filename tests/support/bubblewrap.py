"""Tests with and without bubblewrap.

A test marked `isolation` is skipped where bubblewrap does not work. `--bubblewrap required` fails
it instead, and `--bubblewrap absent` takes the program off every test's PATH.
"""

import os
import shutil
import tempfile
from functools import cache, partial
from pathlib import Path

import pytest

from stacktool.ci.executors.isolation import NoIsolation, find_bubblewrap


def pytest_addoption(parser):
    parser.addoption("--bubblewrap", choices=["required", "absent"], help="See tests/support.")


@cache
def _found():
    return find_bubblewrap(os.environ)


def is_available():
    return not isinstance(_found(), NoIsolation)


def trusting(github, *numbers):
    """The options that let a colleague run these PRs' lanes, also without bubblewrap."""
    return [f"--trust={github.pull(number)['head']['sha']}" for number in numbers]


@pytest.fixture(scope="session")
def path_without_bubblewrap(request):
    """PATH, with each folder that has bwrap replaced by links to its other programs."""

    @cache
    def without(folder):
        if not (folder / "bwrap").exists():
            return folder
        # Not under pytest's folder, which is closed to the tests that run as another user.
        links = Path(tempfile.mkdtemp(prefix="stacktool-programs-"))
        request.addfinalizer(partial(shutil.rmtree, links))
        links.chmod(0o755)
        for program in folder.iterdir():
            if program.name != "bwrap":
                (links / program.name).symlink_to(program)
        return links

    folders = map(Path, os.environ["PATH"].split(":"))
    return ":".join(str(without(f.resolve()) if (f / "bwrap").exists() else f) for f in folders)


@pytest.fixture(scope="session", autouse=True)
def _bubblewrap_as_chosen(request):
    if request.config.getoption("--bubblewrap") == "absent":
        os.environ["PATH"] = request.getfixturevalue("path_without_bubblewrap")
    _found()


def pytest_runtest_setup(item):
    if not item.get_closest_marker("isolation"):
        return
    choice = item.config.getoption("--bubblewrap")
    if choice == "absent" or not is_available():
        reason = "--bubblewrap absent" if choice == "absent" else _found().reason
        (pytest.fail if choice == "required" else pytest.skip)(f"needs bubblewrap: {reason}")
