"""The folder that one job runs in, and what the job leaves there."""

import contextlib
import os
import shutil
import stat
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from stacktool.ci.executors.checkout import check_out
from stacktool.ci.executors.environment import is_variable_name
from stacktool.ci.executors.jobs import JobOutcome
from stacktool.ci.executors.junit import (
    REPORT_BYTES,
    TOO_LARGE,
    BadReportError,
    bad_report,
    is_crash,
    judge,
)
from stacktool.ci.executors.output import plain
from stacktool.git.clone import Clone

OUTPUTS_BYTES = 16_384
REPORT_ENTRIES = 10_000
NOT_REGULAR = "it is not a regular file that can be read"
NO_REPORT_IN_FOLDER = "its folder has no .xml file"
TOO_MANY_ENTRIES = f"its folder has over {REPORT_ENTRIES:,} entries"


@dataclass(frozen=True)
class Workspace:
    root: Path

    @property
    def checkout(self) -> Path:
        return self.root / "checkout"

    @property
    def variables(self) -> dict[str, str]:
        """Where the command may write."""
        names = {"HOME": "home", "TMPDIR": "tmp"}
        names |= {"STACKTOOL_JUNIT": "junit.xml", "STACKTOOL_OUTPUT": "outputs"}
        places = {variable: str(self.root / name) for variable, name in names.items()}
        # Should this folder lie in a clone, git run from HOME or TMPDIR must not find that.
        return places | {"GIT_CEILING_DIRECTORIES": str(self.root)}

    def fill(self, clone: Clone, commit: str) -> list[str]:
        """Returns notes on what the checkout lacks."""
        for name in ("checkout", "home", "tmp"):
            (self.root / name).mkdir(parents=True)
        return check_out(clone, commit, self.checkout)

    def remove(self) -> None:
        remove_folder(self.root)

    def outcome(self, status: int, seconds: float) -> JobOutcome:
        """Of a command that ended by itself. A negative status is a signal's number."""
        how = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        try:
            reports, words = self._reports(), f"the command {how}"
            outcome = judge(status == 0, reports, seconds, words, has_crashed=is_crash(status))
        except BadReportError as error:
            outcome = bad_report(error, seconds)
        written = self._read("outputs", OUTPUTS_BYTES + 1)
        return replace(outcome, outputs=parse_outputs(written or b""))

    def _read(self, name: str, limit: int) -> bytes | None:
        return read_regular(self.root / name, limit)

    def _reports(self) -> list[bytes]:
        place = self.root / "junit.xml"
        if not os.path.lexists(place):
            return []
        reports, room = [], REPORT_BYTES
        try:
            for path in _xml_files(place) if _is_folder(place) else [place]:
                report = read_regular(path, room + 1)
                if report is None:
                    raise BadReportError(NOT_REGULAR)
                if (room := room - len(report)) < 0:
                    raise BadReportError(TOO_LARGE)
                reports.append(report)
        except OSError as error:
            raise BadReportError(f"its folder cannot be read ({error.strerror})") from None
        if not reports:
            raise BadReportError(NO_REPORT_IN_FOLDER)
        return reports


def parse_outputs(written: bytes) -> dict[str, str]:
    if len(written) > OUTPUTS_BYTES:
        written = written[:OUTPUTS_BYTES].rpartition(b"\n")[0]  # Never half a value.
    lines = plain(written.decode(errors="replace")).split("\n")
    pairs = (line.split("=", 1) for line in lines if "=" in line)
    return {name: value for name, value in pairs if is_variable_name(name)}


def read_regular(path: Path, limit: int, start: int = 0) -> bytes | None:
    """Follows no link and waits for no FIFO. A negative start counts from the end."""
    try:
        descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return None
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode):
            return None
        return os.pread(descriptor, limit, max(found.st_size + start, 0) if start < 0 else start)
    finally:
        os.close(descriptor)


def remove_folder(folder: Path) -> None:
    """Also what a build made read-only, as Go and Bazel do."""
    with contextlib.suppress(RecursionError):
        shutil.rmtree(folder, ignore_errors=True)
    if _is_folder(folder):
        import subprocess

        script = 'chmod -R u+rwx "$0"; rm -rf "$0"'
        subprocess.run(["/bin/sh", "-c", script, folder], env={}, capture_output=True)


def _is_folder(path: Path) -> bool:
    return not path.is_symlink() and path.is_dir()


def _xml_files(top: Path) -> Iterator[Path]:
    folders, seen = [top], 0
    while folders:
        for path in sorted(folders.pop().iterdir()):
            if (seen := seen + 1) > REPORT_ENTRIES:
                raise BadReportError(TOO_MANY_ENTRIES)
            if _is_folder(path):
                folders.append(path)
            elif path.suffix == ".xml":
                yield path
