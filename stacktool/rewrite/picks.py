"""A rewrite as plain data: a list of picks onto a base. It waits on disk during a conflict."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from stacktool.changes.change import Change
from stacktool.changes.landed.state import LandState
from stacktool.changes.local_stack import Trunk
from stacktool.changes.summary import Summary
from stacktool.git import sequencer
from stacktool.git.clone import Head


class VersionUpdate(NamedTuple):
    """Two versions of a change, each as the trees below and above it."""

    old_base: str
    old: str
    new_base: str
    new: str


@dataclass(frozen=True)
class Pick:
    """One commit to replay. The field names are stored."""

    commit: str
    parent_tree: str  # what is replayed is the change from this tree to `tree`
    summary: Summary
    action: str | None = None  # for the report; None if it only moves along
    reason: str | None = None
    is_left_out: bool = False  # then it is here only for the report
    tree: str | None = None  # None for the commit's own
    updates: tuple[VersionUpdate, ...] = ()  # other people's edits to merge into it
    message: str | None = None  # None keeps the commit's own
    authored_like: str | None = None  # the commit whose author it takes
    twin: str | None = None  # a submitted commit, to be used itself if it comes out the same
    note: str | None = None  # to show if the commit is kept
    version: int | None = None  # of its PR, for the report


@dataclass(frozen=True)
class Rewrite:
    """The commits that a command will put on the branch, bottom first."""

    command: str
    head: Head  # before the rewrite
    trunk: Trunk  # whose merge attributes apply
    onto: str
    picks: tuple[Pick, ...]
    notes: tuple[str, ...] = ()
    onto_name: str | None = None
    drops_emptied: bool = False  # whether a pick that no longer changes anything is left out
    conflict_hint: str | None = None
    # The trees that the user made of conflicts, by their three sides.
    resolutions: dict[str, str] = field(default_factory=dict)
    # Once part of it is committed: the top so far, the picks that remain, and the new ids.
    top: str | None = None
    todo: tuple[str, ...] | None = None
    done: dict[str, str] = field(default_factory=dict)

    @property
    def pauses_in_git(self) -> bool:
        """Whether git's command of the same name holds a conflict, so its flags work too."""
        return self.command in sequencer.COMMANDS

    @property
    def remaining(self) -> list[Pick]:
        by_commit = {pick.commit: pick for pick in self.picks if not pick.is_left_out}
        return [by_commit[oid] for oid in (by_commit if self.todo is None else self.todo)]

    def resolving(self, sides: tuple[str, str, str], tree: str) -> "Rewrite":
        return replace(self, resolutions=self.resolutions | {" ".join(sides): tree})

    def resolution_of(self, sides: tuple[str, str, str]) -> str | None:
        return self.resolutions.get(" ".join(sides))


@dataclass(frozen=True)
class PickConflict:
    """A three-way merge that the user must resolve."""

    sides: tuple[str, str, str]  # the trees of base, ours and theirs
    tree: str  # with markers
    paths: tuple[str, ...]


@dataclass(frozen=True)
class PausedRewrite:
    """What the paused operation keeps of a rewrite."""

    rewrite: Rewrite
    conflict: PickConflict | None = None
    stand_ins: dict[str, str] = field(default_factory=dict)  # picks, by the commit that git got


def without_landed(pick: Pick, change: Change, state: LandState | None) -> Pick:
    """Leave the pick out if it has landed, or cut it down to what was changed since."""
    if state is None or change.is_empty:
        return pick
    if state.remainder is None:
        reason = f"landed as {state.commit.short}"
        return replace(pick, is_left_out=True, action="dropped", reason=reason)
    if reverts := state.reverts or state.partial_reverts:
        note = f"{change.name} has landed, but {reverts[-1][:10]} reverted it, so it is kept."
    elif state.remainder == change.trees:
        note = f"{change.name} was altered as it landed in {state.commit.short}. The rest is kept."
    else:
        note = f"{change.name} has landed. What you changed since is kept."
    way = f" For a new PR, run `stacktool unlink {change.number}`." if change.number else ""
    before, after = state.remainder
    return replace(pick, parent_tree=before, tree=after, note=note + way)
