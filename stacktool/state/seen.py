"""Which head of each pull request this clone last showed. A review is tied to it.

Each PR has a file of its own, so commands that only read need no lock.
"""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from stacktool.context import Context
from stacktool.model.pulls.pull import PullRequest
from stacktool.state.files import read_state, write_state

SEEN_VERSION = 1


class SeenVersion(NamedTuple):
    commit: str
    start: str  # the tree at which the diff started, since the base can move under a head
    # Never shown: an unfinished `review` chose it, and a rerun must not move on to a newer head.
    is_assumed: bool = False


class SeenVersions:
    def __init__(self, context: Context) -> None:
        self._folder = context.state_dir / "seen"

    def of(self, pull: PullRequest) -> SeenVersion | None:
        state = read_state(self._path(pull))
        is_readable = state.get("version") == SEEN_VERSION and state.get("id") == pull.node_id
        match state:
            case {"commit": str(commit), "start": str(start)} if is_readable:
                return SeenVersion(commit, start, state.get("is_assumed") is True)
        return None

    def number_at(self, commit: str) -> int | None:
        return max(self.numbers_at({commit}), default=None)

    def numbers_at(self, commits: Collection[str]) -> set[int]:
        paths = (path for path in self._folder.glob("*.json") if path.stem.isdecimal())
        return {int(path.stem) for path in paths if str(read_state(path).get("commit")) in commits}

    def record(self, pull: PullRequest, sighting: SeenVersion) -> None:
        if sighting != self.of(pull):
            state = {"id": pull.node_id, **sighting._asdict()}
            with suppress(PermissionError):  # A read-only clone can still show a diff.
                self._folder.parent.mkdir(exist_ok=True)
                write_state(self._path(pull), {"version": SEEN_VERSION, **state})

    def drop_assumption(self, pull: PullRequest) -> None:
        if (sighting := self.of(pull)) and sighting.is_assumed:
            self._path(pull).unlink(missing_ok=True)

    def _path(self, pull: PullRequest) -> Path:
        return self._folder / f"{pull.number}.json"
