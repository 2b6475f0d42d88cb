"""A pull request, and what is said and done on it."""

from dataclasses import dataclass, field
from typing import Literal

PullState = Literal["OPEN", "CLOSED", "MERGED"]
ReviewState = Literal["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED"]
EventKind = Literal[
    "AddedToMergeQueueEvent",
    "AutomaticBaseChangeSucceededEvent",
    "BaseRefChangedEvent",
    "BaseRefDeletedEvent",
    "BaseRefForcePushedEvent",
    "HeadRefForcePushedEvent",
    "ReadyForReviewEvent",
    "RemovedFromMergeQueueEvent",
    "ReopenedEvent",
    "ReviewDismissedEvent",
]
TITLE_LIMIT = 256
BODY_LIMIT = 65_536


@dataclass
class Reaction:
    """An emoji reaction to a comment or a review."""

    id: int
    author: str
    content: str  # as GraphQL spells it
    created_at: float


@dataclass
class CommentRecord:
    """A comment in a pull request's conversation."""

    id: int
    author: str
    body: str
    created_at: float
    updated_at: float
    edited_at: float | None = field(default=None, kw_only=True)
    editor: str | None = field(default=None, kw_only=True)  # the last one
    reactions: list[Reaction] = field(default_factory=list, kw_only=True)


@dataclass
class ReviewRecord:
    """A submitted review."""

    id: int
    author: str
    state: ReviewState
    body: str
    commit: str
    submitted_at: float
    # The base branch's tip at the time. GitHub shows it to nobody.
    base: str | None = None
    edited_at: float | None = field(default=None, kw_only=True)
    reactions: list[Reaction] = field(default_factory=list, kw_only=True)


@dataclass
class IssueEvent:
    """A timeline event. `before` and `after` are commits, branch names or review states."""

    id: int
    kind: EventKind
    actor: str | None
    created_at: float
    before: str | None = None
    after: str | None = None
    review_id: int | None = None
    message: str | None = None


@dataclass
class ReviewComment(CommentRecord):
    """A comment in a review thread."""

    review_id: int


@dataclass
class ThreadRecord:
    """A review thread on a line or a file of the diff."""

    id: int
    commit: str
    path: str
    line: int | None
    side: str
    diff_hunk: str
    comments: list[ReviewComment] = field(default_factory=list)
    resolved: bool = False


@dataclass
class Comparison:
    """The two commits whose three-dot diff a pull request shows."""

    base: str
    head: str


@dataclass
class AutoMergeRequest:
    """Who enabled auto-merge on a pull request, and with what message."""

    enabler: str
    enabled_at: float
    method: str
    title: str | None
    body: str | None


@dataclass
class PullRecord:
    """A pull request, as the sandbox stores it."""

    id: int
    number: int
    author: str
    title: str
    body: str
    head: str
    base: str
    draft: bool
    # GitHub's stored `base.sha`, which a push to the base branch alone does not refresh.
    recorded_base_oid: str
    comparisons: list[Comparison]
    created_at: float
    updated_at: float
    state: PullState = "OPEN"
    closed_at: float | None = None
    merged_by: str | None = None
    labels: list[str] = field(default_factory=list)
    requested_users: list[str] = field(default_factory=list)
    requested_teams: list[str] = field(default_factory=list)
    comments: list[CommentRecord] = field(default_factory=list)
    reviews: list[ReviewRecord] = field(default_factory=list)
    threads: list[ThreadRecord] = field(default_factory=list)
    events: list[IssueEvent] = field(default_factory=list)
    last_pusher: str | None = None
    merge_commit: str | None = None
    maintainer_can_modify: bool = False
    auto_merge: AutoMergeRequest | None = None

    @property
    def comparison(self) -> Comparison:
        return self.comparisons[-1]

    @property
    def head_branch(self) -> str:
        """The `head` of a fork is OWNER:BRANCH, which no branch here can be called."""
        return self.head.rpartition(":")[2]

    @property
    def head_oid(self) -> str:
        return self.comparison.head

    @property
    def is_from_fork(self) -> bool:
        return self.head != self.head_branch

    @property
    def merge_oid(self) -> str | None:
        """A pull request that was merged by a push has no commit but its head."""
        return (self.merge_commit or self.head_oid) if self.state == "MERGED" else None

    @property
    def merged_at(self) -> float | None:
        return self.closed_at if self.state == "MERGED" else None


@dataclass
class StackRecord:
    """One of GitHub's native stacks."""

    id: int
    number: int
    base: str
    created_at: float
    members: list[int]  # bottom first; none once it is dissolved
