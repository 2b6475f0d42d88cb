"""Old names for state/records.py, until their importers have moved."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from stacktool.bot.leases import PULL_LEASES
from stacktool.context import Context
from stacktool.git.transport import RefUpdate
from stacktool.github.client import GitHub
from stacktool.model.remote import RepoId
from stacktool.state.leases import Lease
from stacktool.state.records import Record, RecordKind, RecordWrite, StoredRecord, ref_updates


@dataclass(frozen=True)
class PendingLand:
    """A `land` on this PR is waiting. Only an index: the comment and its reply say more."""

    pulls: tuple[int, ...]  # those that would land


BotLease = Lease
PENDING_LANDS = RecordKind(PendingLand, "refs/stacktool/bot/wishes/", "stacktool bot wish")
_KINDS: dict[type, RecordKind[Any]] = {Lease: PULL_LEASES, PendingLand: PENDING_LANDS}


def numbers_with(github: GitHub, repo: RepoId, kind: type) -> list[int]:
    return _KINDS[kind].numbers(github, repo)


def read(
    github: GitHub, repo: RepoId, kind: type[Record], numbers: Collection[int]
) -> dict[int, StoredRecord[Record]]:
    return _KINDS[kind].read(github, repo, numbers)


def update(context: Context, kind: type, number: int, old: str | None, new: object) -> RefUpdate:
    return ref_updates(context.clone, [RecordWrite(_KINDS[kind], str(number), old, new, ())])[0]
