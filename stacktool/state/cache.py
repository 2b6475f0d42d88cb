"""What GitHub last said about the repository, for commands that work offline."""

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, NamedTuple, Self

from stacktool.context import Context
from stacktool.errors import ConfigError
from stacktool.model.decoding import decoded
from stacktool.model.pulls.layout import is_branch_name
from stacktool.state.files import read_state, write_state


@dataclass
class _CacheFile:
    version: Literal[1]
    repo: str
    trunk: str | None
    names: tuple[str, ...]


class RepoCache(NamedTuple):
    """The repository's default branch and former names. Empty where the remote is not GitHub."""

    default_branch: str | None = None
    other_names: tuple[str, ...] = ()

    @classmethod
    def load(cls, context: Context) -> Self:
        with suppress(ValueError, ConfigError):
            if state := read_state(_path(context)):
                file = decoded(_CacheFile, state)
                if file.repo == context.remote.repo.key and is_branch_name(file.trunk or ""):
                    return cls(file.trunk, file.names)
        return cls()

    def save(self, context: Context) -> None:
        if self != self.load(context):
            file = _CacheFile(1, context.remote.repo.key, self.default_branch, self.other_names)
            with suppress(OSError):
                write_state(_path(context), asdict(file))


def _path(context: Context) -> Path:
    return context.state_dir / "cache.json"


def known_names(context: Context) -> set[str]:
    """The keys of the repository's names, past and present. ConfigError if it is not on GitHub."""
    return {context.remote.repo.key, *RepoCache.load(context).other_names}
