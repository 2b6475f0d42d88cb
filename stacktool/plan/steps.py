"""The plain steps of which plans are made. Each can be repeated after a fresh look."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stacktool.changes.comments import MarkedComment
from stacktool.git.clone import Head
from stacktool.git.transport import RefUpdate
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import Comment, Merge, NewPull, PullRequest
from stacktool.model.pulls.text_merge import TextIntent
from stacktool.model.revisions.body_edit import RevisionIntent
from stacktool.state.journal import PushAttempt

if TYPE_CHECKING:
    from stacktool.github.statuses import CommitStatus


@dataclass(frozen=True)
class MoveHead:
    head: Head
    new: str


@dataclass(frozen=True)
class Push:
    """Atomic. Where the remote caps refs per push, a group is the last thing to be split."""

    groups: tuple[tuple[RefUpdate, ...], ...]

    @property
    def updates(self) -> list[RefUpdate]:
        return [update for group in self.groups for update in group]


@dataclass(frozen=True)
class BeginAttempts:
    attempts: tuple[PushAttempt, ...]


@dataclass(frozen=True)
class SettleAttempts:
    slots: frozenset[Slot]


@dataclass(frozen=True)
class CreatePulls:
    pulls: tuple[NewPull, ...]


@dataclass(frozen=True)
class EditPulls:
    intents: Mapping[int, TextIntent]
    beside_push: bool = False  # it need not wait for the last push before it


@dataclass(frozen=True)
class EditRevision:
    number: int
    intent: RevisionIntent


@dataclass(frozen=True)
class AddComment:
    pull: PullRequest
    text: str


@dataclass(frozen=True)
class WriteComments:
    added: tuple[tuple[PullRequest, str], ...] = ()
    edited: tuple[tuple[PullRequest, Comment, str], ...] = ()
    deleted: tuple[tuple[PullRequest, Comment], ...] = ()


@dataclass(frozen=True)
class AwaitHeads:
    """Until GitHub shows these PRs at these commits."""

    heads: Mapping[int, str]


@dataclass(frozen=True)
class PostOnce:
    """Leaves each PR with exactly one comment on the remark's topic."""

    remarks: tuple[MarkedComment, ...]


@dataclass(frozen=True)
class KeepCurrent:
    """Like `PostOnce`, but a comment that says something else is edited."""

    remarks: tuple[MarkedComment, ...]


@dataclass(frozen=True)
class PostStatuses:
    statuses: tuple[tuple[str, "CommitStatus"], ...]  # each with its commit


@dataclass(frozen=True)
class Retarget:
    pull: PullRequest
    base: str


@dataclass(frozen=True)
class UpdateBranch:
    pull: PullRequest
    head: str


@dataclass(frozen=True)
class MergePull:
    merge: Merge


@dataclass(frozen=True)
class RequestReviews:
    number: int
    names: tuple[str, ...]


@dataclass(frozen=True)
class AddLabels:
    number: int
    labels: tuple[str, ...]


@dataclass(frozen=True)
class RemoveLabel:
    number: int
    label: str


@dataclass(frozen=True)
class ReopenPulls:
    pulls: tuple[PullRequest, ...]


@dataclass(frozen=True)
class ClosePulls:
    pulls: tuple[PullRequest, ...]


@dataclass(frozen=True)
class MarkReady:
    pulls: tuple[PullRequest, ...]


Step = (
    MoveHead
    | Push
    | BeginAttempts
    | SettleAttempts
    | CreatePulls
    | EditPulls
    | EditRevision
    | AddComment
    | WriteComments
    | AwaitHeads
    | PostOnce
    | KeepCurrent
    | PostStatuses
    | Retarget
    | UpdateBranch
    | MergePull
    | RequestReviews
    | AddLabels
    | RemoveLabel
    | ReopenPulls
    | ClosePulls
    | MarkReady
)
