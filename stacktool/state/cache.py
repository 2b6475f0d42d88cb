"""What GitHub last said about the repository, for commands that work offline."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, Self

from stacktool.context import Context
from stacktool.model.pulls.layout import is_branch_name
from stacktool.state.files import read_state, write_state

CACHE_VERSION = 1


class RepoCache(NamedTuple):
    default_branch: str | None = None
    other_names: tuple[str, ...] = ()

    @classmethod
    def load(cls, context: Context) -> Self:
        match read_state(_path(context)):
            case {"version": version, "repo": repo, "trunk": str(trunk), "names": list(names)} if (
                version == CACHE_VERSION
                and repo == context.remote.repo.key
                and is_branch_name(trunk)
            ):
                return cls(trunk, tuple(map(str, names)))
        return cls()

    def save(self, context: Context) -> None:
        if self != self.load(context):
            state = {"repo": context.remote.repo.key, "trunk": self.default_branch}
            with suppress(OSError):
                write_state(
                    _path(context), {"version": CACHE_VERSION, **state, "names": self.other_names}
                )


def _path(context: Context) -> Path:
    return context.state_dir / "cache.json"


def known_names(context: Context) -> set[str]:
    """The keys of the repository's present and earlier names."""
    return {context.remote.repo.key, *RepoCache.load(context).other_names}
