"""`pytest --git current,reftable,signing,hostile` runs the same tests with another git, or with
other settings. Any of the names can be combined.
"""

import os
import subprocess
from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pytest

from tests.support.person import FOR_SET_UP

_HERE = Path(__file__).parent
_TOOLS = _HERE.parents[1] / ".tools"
_RELEASES = ("current", "oldest")
_NAMES = (*_RELEASES, "reftable", "signing", "hostile")


@dataclass(frozen=True)
class ChosenGit:
    names: frozenset[str]
    variables: dict[str, str]
    global_settings: str


class _Settings(NamedTuple):
    for_stacktool: str
    for_all: str


def pytest_addoption(parser):
    parser.addoption("--git", type=_names, default=frozenset(), help=f"Any of {','.join(_NAMES)}.")


def pytest_configure(config):
    config.addinivalue_line("markers", "not_with_git(name, reason): skip under `--git NAME`")


def pytest_runtest_setup(item):
    for mark in item.iter_markers("not_with_git"):
        if mark.args[0] in item.config.getoption("--git"):
            pytest.skip(mark.kwargs["reason"])


def _names(text):
    names = frozenset(text.split(","))
    if unknown := names.difference(_NAMES):
        raise ArgumentTypeError(f"{', '.join(sorted(unknown))} is not one of {', '.join(_NAMES)}")
    if "oldest" in names and names & {"current", "reftable"}:
        raise ArgumentTypeError("oldest goes only with signing and hostile")
    if "reftable" in names:
        names |= {"current"}
    for release in names.intersection(_RELEASES):
        if not _program(release).exists():
            raise ArgumentTypeError(f"run `tests/conformance/install-git {release}` first")
    return names


def _program(release):
    return _TOOLS / f"git-{release}/bin/git"


@pytest.fixture(scope="session", autouse=True)
def chosen_git(pytestconfig, tmp_path_factory):
    names, folder = pytestconfig.getoption("--git"), tmp_path_factory.mktemp("git")
    settings = [make(folder) for name, make in _SETTINGS.items() if name in names]
    system = folder / "gitconfig"
    system.write_text("".join(each.for_stacktool for each in settings))
    variables = {"GIT_CONFIG_SYSTEM": str(system), **FOR_SET_UP}
    if "reftable" in names:
        variables["GIT_DEFAULT_REF_FORMAT"] = "reftable"
    for release in names.intersection(_RELEASES):
        # Only git, without the perl and curl that came with it.
        (folder / "bin").mkdir()
        (folder / "bin/git").symlink_to(_program(release))
        variables["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ['PATH']}"
    with pytest.MonkeyPatch.context() as patch:
        if "current" in names:  # For the sandbox too, which needs more than the oldest git has.
            patch.setenv("PATH", variables["PATH"])
        yield ChosenGit(names, variables, "".join(each.for_all for each in settings))


def _signing(folder):
    key, signers = folder / "key", folder / "allowed_signers"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    signers.write_text(f"* {key.with_suffix('.pub').read_text()}")
    # `git rebase --continue` goes on signing, so the git that sets a scenario up needs the key too.
    return _Settings(
        "[commit]\ngpgSign = true\n",
        f'[user]\nsigningKey = "{key}"\n[gpg]\nformat = ssh\n'
        f'[gpg "ssh"]\nallowedSignersFile = "{signers}"\n',
    )


def _hostile(folder):
    attributes, order = folder / "attributes", folder / "order"
    attributes.write_text("* diff=hostile\n")
    order.write_text("z*\nc*\nb*\n*.py\n")
    files = f'[core]\nattributesFile = "{attributes}"\n[diff]\norderFile = "{order}"\n'
    return _Settings(
        (_HERE / "hostile.gitconfig").read_text() + files,
        (_HERE / "hostile-shared.gitconfig").read_text(),
    )


_SETTINGS = {"signing": _signing, "hostile": _hostile}
