"""The life of one change, as the ledger tells it."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from stacktool.model.reverts.note import RevertScope


class ChangeState(StrEnum):
    """Where a change is in its life."""

    IN_REVIEW = "in-review"
    ABANDONED = "abandoned"
    LANDED = "landed"
    PARTLY_REVERTED = "partly-reverted"
    REVERTED = "reverted"
    RELANDED = "relanded"


@dataclass(frozen=True)
class TimelineEvent:
    """One thing that happened to a change."""

    time: int
    kind: str
    words: str
    commit: str | None = None
    revision: str | None = None
    evidence: tuple[str, ...] = ()


@dataclass(frozen=True)
class Revert:
    """A commit that took back all or part of a change."""

    commit: str
    revision: str | None
    partial: bool


class InForce(NamedTuple):
    """A revert that nothing has taken back."""

    commit: str
    of: str  # the landing that it reverts
    scope: RevertScope | None  # None where only its diff tells
    has_guards: bool
    is_shared: bool = False  # whether it reverts other changes too


class Backport(NamedTuple):
    """These field names are the keys of the JSON output."""

    branch: str
    state: ChangeState
    commit: str | None
    pr: int | None


@dataclass(frozen=True, slots=True)
class Timeline:
    """The state of one change, and the events that led to it."""

    revisions: tuple[str, ...]  # more than one is a mistake in the message
    pr: int | None
    title: str
    commit: str | None  # the first landing
    state: ChangeState | None
    author: str | None
    time: int  # of the latest event
    reverts: tuple[Revert, ...] = ()
    events: tuple[TimelineEvent, ...] = ()
    linked_pulls: tuple[str, ...] = ()
    # The commits that last brought in all of it: the first landing, or a reland after a revert.
    landings: tuple[str, ...] = ()
    in_force: tuple[InForce, ...] = ()  # oldest first
    backports: tuple[Backport, ...] = ()

    @property
    def revision(self) -> str | None:
        return self.revisions[0] if self.revisions else None

    @property
    def stands(self) -> bool:
        """Whether all of it is on the trunk."""
        return self.state in (ChangeState.LANDED, ChangeState.RELANDED)

    @property
    def last_landing(self) -> str | None:
        return self.landings[-1] if self.landings else self.commit
