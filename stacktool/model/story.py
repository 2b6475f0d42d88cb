"""The life of one change, as the ledger tells it."""

from dataclasses import dataclass
from enum import StrEnum


class State(StrEnum):
    IN_REVIEW = "in-review"
    ABANDONED = "abandoned"
    LANDED = "landed"
    PARTLY_REVERTED = "partly-reverted"
    REVERTED = "reverted"
    RELANDED = "relanded"


@dataclass(frozen=True)
class Event:
    time: int
    kind: str
    words: str
    commit: str | None = None
    revision: str | None = None
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True)
class Revert:
    commit: str
    revision: str | None
    partial: bool


@dataclass(frozen=True, slots=True)
class Story:
    revisions: tuple[str, ...]  # more than one is a mistake in the message
    pr: int | None
    title: str
    commit: str | None  # the first landing
    state: State | None
    author: str | None
    time: int  # of the latest event
    reverts: tuple[Revert, ...] = ()
    events: tuple[Event, ...] = ()
    linked_pulls: tuple[str, ...] = ()

    @property
    def revision(self) -> str | None:
        return self.revisions[0] if self.revisions else None
