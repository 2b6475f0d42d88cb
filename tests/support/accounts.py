"""The user `nobody` as the account for jobs. Only root can become it."""

import os
import pwd
import shutil
import tempfile
from pathlib import Path

import pytest

NOBODY = "nobody"
needs_root = pytest.mark.skipif(
    os.geteuid() != 0 or not shutil.which("setpriv"), reason="Needs root, and Linux's setpriv."
)


@pytest.fixture
def open_folder():
    """One that every user can reach and write to, unlike pytest's."""
    with tempfile.TemporaryDirectory(prefix="open-", dir="/tmp") as folder:
        Path(folder).chmod(0o1777)
        yield Path(folder)


def install_sudo(folder):
    """A stand-in that, like sudo, stays as the command's parent and adds variables of its own."""
    group = pwd.getpwnam(NOBODY).pw_gid
    become = f"setpriv --reuid={NOBODY} --regid={group} --clear-groups"
    script = f"""#!/bin/sh
        [ "$1 $2 $3 $4" = "-n -u {NOBODY} --" ] || exit 99
        shift 4
        SUDO_USER=bot {become} "$@"
        exit $?
    """
    (folder / "sudo").write_text(script)
    (folder / "sudo").chmod(0o755)
