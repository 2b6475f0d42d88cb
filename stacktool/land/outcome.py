"""What `land` reports, whether it got through or not."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

from stacktool.changes.summary import Summary
from stacktool.errors import ConflictError, RefusedError, RemoteError, StacktoolError
from stacktool.gate.blockers import Blocker, Cause
from stacktool.model.words import listed, shortened
from stacktool.plan.apply import Step

LANDED, UNCHANGED, SKIPPED = "landed", "unchanged", "skipped"


@dataclass(frozen=True)
class LandRow:
    change: Summary  # its commit is the one on the trunk, once there is one
    action: str
    blockers: tuple[Blocker, ...] = ()
    author: str | None = None
    message: str | None = None

    @property
    def name(self) -> str:
        return f"#{self.change.pr}" if self.change.pr else (self.change.commit or "")[:10]


@dataclass(frozen=True)
class Landed:
    trunk: str
    entries: tuple[LandRow, ...]  # bottom first
    route: str | None = None
    notes: tuple[str, ...] = ()
    planned: tuple[Step, ...] = ()  # only in a dry run
    # By PR, a digest for each tree to be landed that has needed a retest.
    retested: Mapping[int, Collection[str]] = field(default_factory=dict)


class CheckFailedError(StacktoolError):
    kind = "check-failed"
    exit_code = 1


class UnfinishedError(RemoteError):
    kind = "unfinished"


class WaitingError(UnfinishedError):
    """The time ran out while nothing was wrong. A later run goes on from here."""


class MoveIsDueError(Exception):
    """The landing could go on, but was told only to test and wait."""


class StoppedError(Exception):
    """Carries the state of every PR along with the error."""

    def __init__(self, error: StacktoolError, outcome: Landed) -> None:
        super().__init__(error.message)
        self.error = error
        self.outcome = outcome


def blocked(outcome: Landed, has_written: bool, why: str = "") -> StoppedError:
    """Exit codes 3 and 4 promise that nothing changed, so a stop halfway has others."""
    causes = {b.cause for entry in outcome.entries for b in entry.blockers} - {Cause.BELOW}
    message = "\n".join([f"{why}{progress_of(outcome)}", *blocker_lines(outcome.entries)])
    hint = "Clear that, then run the same command again."
    kind: type[StacktoolError] = ConflictError if causes == {Cause.CONFLICT} else RefusedError
    if has_written:
        kind = CheckFailedError if Cause.FAILING_CHECKS in causes else UnfinishedError
    return StoppedError(kind(message, hint), outcome)


def progress_of(outcome: Landed) -> str:
    done = [entry.name for entry in outcome.entries if entry.action == LANDED]
    if not done:
        return f"Nothing was landed on {outcome.trunk}."
    return f"Only {listed(done, len(done))} landed on {outcome.trunk}."


def blocker_lines(entries: Sequence[LandRow]) -> list[str]:
    lines = []
    for entry in entries:
        if entry.blockers:
            lines.append(f"{entry.name} {shortened(entry.change.title, 70)}")
        for blocker in entry.blockers:
            lines.append(f"  - {blocker.words}")
            lines += [f"    {blocker.cure}"] if blocker.cure else []
    return lines
