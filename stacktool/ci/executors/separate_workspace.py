"""A job's folder that belongs to another account, and is touched only as that account."""

import os
import subprocess
import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from stacktool.ci.executors.account import Account
from stacktool.ci.executors.checkout import check_out
from stacktool.ci.executors.junit import REPORT_BYTES, TOO_LARGE, BadReportError
from stacktool.ci.executors.workspace import (
    NO_REPORT_IN_FOLDER,
    NOT_REGULAR,
    REPORT_ENTRIES,
    TOO_MANY_ENTRIES,
    Workspace,
)
from stacktool.git.clone import Clone

_PACK_REPORTS = r"""
cd "$1" && { [ -e junit.xml ] || [ -L junit.xml ]; } || exit 0
find junit.xml \( -type d -o -name '*.xml' \) -print0 | tar -c -f - --no-recursion --null -T -
"""


@dataclass(frozen=True)
class SeparateWorkspace(Workspace):
    account: Account

    @classmethod
    def temporary(cls, account: Account, folder: str) -> Self:
        """In `folder`, unless that is only ours."""
        script = '[ -w "$1" ] && cd "$1" || cd /tmp; mktemp -d "$(pwd -P)/stacktool-XXXXXXXX"'
        return cls(Path(account.run(script, folder).rpartition("\n")[2]), account)

    def fill(self, clone: Clone, commit: str) -> list[str]:
        """The checkout is made where the account cannot see it, and then copied."""
        clone.common_dir.chmod(clone.common_dir.stat().st_mode & 0o700)
        script = """umask 077 && mkdir -p "$1" && cd "$1" && mkdir checkout home tmp &&
            tar -x -p -f - -C checkout"""
        with tempfile.TemporaryDirectory(dir=clone.runner.env.get("TMPDIR") or None) as draft:
            notes = check_out(clone, commit, Path(draft))
            with subprocess.Popen(
                ["tar", "-c", "-f", "-", "-C", draft, "."],
                env={"PATH": os.defpath},
                stdout=subprocess.PIPE,
            ) as packing:
                self.account.run(script, self.root, stdin=packing.stdout)
            if packing.returncode:
                raise OSError("the checkout could not be copied")
        return notes

    def remove(self) -> None:
        self.account.remove(self.root)

    def _read(self, name: str, limit: int) -> bytes | None:
        return self.account.read(self.root / name, limit)

    def _reports(self) -> list[bytes]:
        """The archive is never unpacked, so its names do not matter."""
        with self.account.reading(_PACK_REPORTS, self.root) as process:
            assert process.stdout is not None
            if not process.stdout.peek(1):  # type: ignore[attr-defined]
                if process.wait():
                    raise BadReportError(f"it could not be read as {self.account.name}")
                return []
            try:
                with tarfile.open(fileobj=process.stdout, mode="r|") as archive:
                    reports = _reports_in(archive)
            except tarfile.TarError:
                raise BadReportError(NOT_REGULAR) from None
            process.stdout.read(tarfile.RECORDSIZE)  # Padding, without which tar would fail.
            process.stdout.close()
            if process.wait():
                raise BadReportError(NOT_REGULAR)
        if not reports:
            raise BadReportError(NO_REPORT_IN_FOLDER)
        return reports


def _reports_in(archive: tarfile.TarFile) -> list[bytes]:
    reports, room = {}, REPORT_BYTES
    for count, member in enumerate(archive):
        if count > REPORT_ENTRIES:
            raise BadReportError(TOO_MANY_ENTRIES)
        if member.isdir():
            continue
        if not (member.isreg() and (file := archive.extractfile(member))):
            raise BadReportError(NOT_REGULAR)
        if (room := room - member.size) < 0:
            raise BadReportError(TOO_LARGE)
        reports[member.name] = file.read()
    return [reports[name] for name in sorted(reports)]
