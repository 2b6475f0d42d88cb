"""The bot's two kinds of ref, which let any bot find what another has left unfinished."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass
from typing import Generic, TypeVar

from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import trees
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.github.client import GitHub
from stacktool.model.decoding import decoded
from stacktool.model.remote import RepoId

VERSION = 1

_ROOT = "refs/stacktool/bot/"


@dataclass(frozen=True)
class BotLease:
    """One bot is carrying out this PR's commands."""

    holder: str
    expires: float


@dataclass(frozen=True)
class PendingLand:
    """A `land` on this PR is waiting. Only an index: the comment and its reply say more."""

    pulls: tuple[int, ...]  # those that would land


Record = TypeVar("Record", BotLease, PendingLand)

_STORED_NAMES = {BotLease: "claim", PendingLand: "wish"}
_FOLDERS: dict[type, str] = {BotLease: f"{_ROOT}claims/", PendingLand: f"{_ROOT}wishes/"}


@dataclass(frozen=True)
class StoredBotRecord(Generic[Record]):
    oid: str
    record: Record | None  # None if it is malformed


def numbers_with(github: GitHub, repo: RepoId, kind: type[Record]) -> list[int]:
    names = (ref.removeprefix(_FOLDERS[kind]) for ref in github.refs_under(repo, _FOLDERS[kind]))
    return sorted(int(n) for n in names if n.isascii() and n.isdecimal() and 0 < len(n) < 10)


def read(
    github: GitHub, repo: RepoId, kind: type[Record], numbers: Collection[int]
) -> dict[int, StoredBotRecord[Record]]:
    refs = {f"{_FOLDERS[kind]}{number}": number for number in numbers}
    tips = github.tips(repo, refs).items()
    return {refs[ref]: StoredBotRecord(tip.oid, _parse(kind, tip.message)) for ref, tip in tips}


def update(
    context: Context, kind: type[Record], number: int, old: str | None, new: Record | None
) -> RefUpdate:
    """To be pushed. That fails if the record is no longer `old`."""
    oid = None
    if new:
        data = json.dumps({"version": VERSION, **asdict(new)})
        writer = CommitWriter(context.clone)
        message = f"stacktool bot {_STORED_NAMES[kind]}\n\n{data}\n"
        oid = writer.create(trees.empty_tree(context.clone), (), message).oid
        writer.flush()
    return RefUpdate(str(number), old, oid, _FOLDERS[kind])


def _parse(kind: type[Record], message: str) -> Record | None:
    try:
        data = json.loads(message.partition("\n\n")[2])
        if data["version"] > VERSION:
            raise RefusedError("A newer stacktool runs a bot here.", "Upgrade stacktool.")
        return decoded(kind, data)
    except (ValueError, KeyError, TypeError, RecursionError):
        return None
