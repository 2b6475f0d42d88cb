"""Which head of each pull request this clone last showed. A review is tied to it.

Each PR has a file of its own, so commands that only read need no lock.
"""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple

from stacktool.context import Context
from stacktool.model.decoding import decoded
from stacktool.model.pulls.pull import PullRequest
from stacktool.state.files import read_state, write_state


@dataclass
class _SeenFile:
    version: Literal[1]
    id: str
    commit: str
    start: str
    is_assumed: bool = False


class SeenVersion(NamedTuple):
    """The version of a PR that the user was shown."""

    commit: str
    start: str  # the tree at which the diff started, since the base can move under a head
    # Never shown: an unfinished `review` chose it, and a rerun must not move on to a newer head.
    is_assumed: bool = False


class SeenVersions:
    """The last shown version of each PR, stored in the clone."""

    def __init__(self, context: Context) -> None:
        self._folder = context.state_dir / "seen"

    def of(self, pull: PullRequest) -> SeenVersion | None:
        with suppress(ValueError):
            if state := read_state(self._path(pull)):
                file = decoded(_SeenFile, state)
                if file.id == pull.node_id:
                    return SeenVersion(file.commit, file.start, file.is_assumed)
        return None

    def number_at(self, commit: str) -> int | None:
        return max(self.numbers_at({commit}), default=None)

    def numbers_at(self, commits: Collection[str]) -> set[int]:
        paths = (path for path in self._folder.glob("*.json") if path.stem.isdecimal())
        return {int(path.stem) for path in paths if str(read_state(path).get("commit")) in commits}

    def record(self, pull: PullRequest, seen: SeenVersion) -> None:
        if seen != self.of(pull):
            with suppress(PermissionError):  # A read-only clone can still show a diff.
                self._folder.parent.mkdir(exist_ok=True)
                write_state(self._path(pull), asdict(_SeenFile(1, pull.node_id, *seen)))

    def drop_assumption(self, pull: PullRequest) -> None:
        if (seen := self.of(pull)) and seen.is_assumed:
            self._path(pull).unlink(missing_ok=True)

    def _path(self, pull: PullRequest) -> Path:
        return self._folder / f"{pull.number}.json"
