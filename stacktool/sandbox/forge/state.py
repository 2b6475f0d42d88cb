"""Everything GitHub remembers outside git, as plain records. Times are seconds since the epoch."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal
from zlib import crc32

from stacktool.sandbox.actions.records import Actions
from stacktool.sandbox.differential.records import Differential
from stacktool.sandbox.forge.clock import Clock
from stacktool.sandbox.forge.protections import Protection, Rules, Ruleset

Permission = Literal["none", "read", "write", "admin"]
PullState = Literal["OPEN", "CLOSED", "MERGED"]
ReviewState = Literal["APPROVED", "CHANGES_REQUESTED", "COMMENTED", "DISMISSED"]
EventKind = Literal[
    "AddedToMergeQueueEvent",
    "AutomaticBaseChangeSucceededEvent",
    "BaseRefChangedEvent",
    "BaseRefDeletedEvent",
    "BaseRefForcePushedEvent",
    "HeadRefForcePushedEvent",
    "RemovedFromMergeQueueEvent",
    "ReviewDismissedEvent",
]

BRANCH_PREFIX = "refs/heads/"
TAG_PREFIX = "refs/tags/"
BRANCHES_AND_TAGS = (BRANCH_PREFIX, TAG_PREFIX)
# Forks share the repository's objects, as on GitHub. Each has its refs in a git namespace.
FORK_PREFIX = "refs/namespaces/"
REPOSITORY_ID = 1
_SIGNATURES_RULESET_ID = 31
BOT_SUFFIX = "[bot]"
APP_SLUG = "stackbot-app"
APP_LOGIN = APP_SLUG + BOT_SUFFIX
ACTIONS_LOGIN = "github-actions" + BOT_SUFFIX
_ACTIONS_APP_ID = 15368
TITLE_LIMIT = 256
BODY_LIMIT = 65_536
# The first API request after a job was accepted still finds it pending.
REQUESTS_PER_JOB = 2


@dataclass
class User:
    id: int
    login: str
    permission: Permission
    token_expired: bool = False

    @property
    def is_bot(self) -> bool:
        return self.login.endswith(BOT_SUFFIX)

    @property
    def can_push(self) -> bool:
        return self.permission in ("write", "admin")

    @property
    def email(self) -> str:
        return f"{self.login}@example.com"

    def is_exempt_from(self, rules: Rules) -> bool:
        return rules.exempts(self.login, is_admin=self.permission == "admin")


@dataclass
class Team:
    id: int
    slug: str
    members: list[str]


@dataclass
class Label:
    id: int
    name: str
    color: str = "ededed"
    description: str = ""


@dataclass
class Reaction:
    id: int
    author: str
    content: str  # as GraphQL spells it
    created_at: float


@dataclass
class Comment:
    id: int
    author: str
    body: str
    created_at: float
    updated_at: float
    edited_at: float | None = field(default=None, kw_only=True)
    reactions: list[Reaction] = field(default_factory=list, kw_only=True)


@dataclass
class Review:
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
class Event:
    """`before` and `after` are commits or branch names, or a review's state and what ended it."""

    id: int
    kind: EventKind
    actor: str | None
    created_at: float
    before: str | None = None
    after: str | None = None
    review_id: int | None = None
    message: str | None = None


@dataclass
class ReviewComment(Comment):
    review_id: int


@dataclass
class Thread:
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
class AutoMerge:
    enabler: str
    enabled_at: float
    method: str
    title: str | None
    body: str | None


@dataclass
class PullRequest:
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
    comments: list[Comment] = field(default_factory=list)
    reviews: list[Review] = field(default_factory=list)
    threads: list[Thread] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    last_pusher: str | None = None
    merge_commit: str | None = None
    maintainer_can_modify: bool = False
    auto_merge: AutoMerge | None = None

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
class MergeRequest:
    uuid: str
    number: int
    requester: str
    head: str
    method: str | None
    action: str
    title: str | None
    body: str | None
    bypass: bool
    requests_left: int = REQUESTS_PER_JOB
    status: Literal["pending", "merged", "enqueued", "failed"] = "pending"
    failure: str = ""


@dataclass
class Stack:
    id: int
    number: int
    base: str
    created_at: float
    members: list[int]  # bottom first; none once it is dissolved


@dataclass
class Fork:
    id: int
    owner: str
    name: str

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"


@dataclass
class Activity:
    """One move of a branch."""

    id: int
    branch: str
    before: str | None
    after: str | None
    actor: str | None
    created_at: float


@dataclass
class BranchUpdate:
    number: int
    requester: str
    old: str
    new: str
    requests_left: int = REQUESTS_PER_JOB


@dataclass
class QueueEntry:
    id: int
    number: int
    base: str
    head: str
    enqueuer: str
    enqueued_at: float
    requests_left: int


@dataclass
class CommitStatus:
    id: int
    commit: str
    context: str
    state: str
    description: str | None
    target_url: str | None
    creator: str
    created_at: float


@dataclass
class CheckRun:
    id: int
    commit: str
    name: str
    status: str
    conclusion: str | None
    app: str
    workflow: str | None
    event: str
    started_at: float


@dataclass
class News:
    """Something that a webhook would be told. It lasts until the end of its transaction."""

    event: str
    action: str | None
    sender: str | None
    subject: Any
    pull: PullRequest | None = None
    # Further top-level fields of the payload.
    extras: dict[str, Any] = field(default_factory=dict)


@dataclass
class Repository:
    default_branch: str
    created_at: float
    full_name: str = "acme/kernels"
    former_names: list[str] = field(default_factory=list)
    fork: bool = False
    archived: bool = False
    allows_drafts: bool = True
    requires_signatures: bool = False
    max_refs_per_push: int | None = None
    protections: list[Protection] = field(default_factory=list)
    rulesets: list[Ruleset] = field(default_factory=list)
    allows_squash: bool = True
    allows_auto_merge: bool = False
    deletes_heads_on_merge: bool = False

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]

    @property
    def name(self) -> str:
        return self.full_name.partition("/")[2]

    def is_named(self, full_name: str) -> bool:
        return full_name.lower() == self.full_name.lower()

    def answers_to(self, full_name: str) -> bool:
        return self.is_named(full_name) or full_name.lower() in map(str.lower, self.former_names)

    def protection(self, branch: str) -> Protection | None:
        return next((rule for rule in self.protections if rule.covers(branch)), None)

    def rulesets_on(self, branch: str) -> list[Ruleset]:
        aliases = ["~ALL", "~DEFAULT_BRANCH"] if branch == self.default_branch else ["~ALL"]
        found = [each for each in self.rulesets if each.pattern in aliases or each.covers(branch)]
        if self.requires_signatures:
            lenient = Ruleset("~ALL", allow_force_pushes=True, allow_deletions=True)
            found.append(replace(lenient, id=_SIGNATURES_RULESET_ID, signatures=True))
        return found

    def rules(self, branch: str) -> list[Rules]:
        protection = self.protection(branch)
        return [*([protection] if protection else []), *self.rulesets_on(branch)]

    def has_merge_queue(self, branch: str) -> bool:
        return any(ruleset.merge_queue for ruleset in self.rulesets_on(branch))


@dataclass
class State:
    repository: Repository
    users: list[User]
    teams: list[Team]
    # All but refs/pull, as last read from git; the difference from the next reading is a push.
    refs: dict[str, str] = field(default_factory=dict)
    pulls: list[PullRequest] = field(default_factory=list)
    labels: list[Label] = field(default_factory=list)
    statuses: list[CommitStatus] = field(default_factory=list)
    check_runs: list[CheckRun] = field(default_factory=list)
    differential: Differential = field(default_factory=Differential)
    actions: Actions = field(default_factory=Actions)
    merge_requests: list[MergeRequest] = field(default_factory=list)
    merge_queue: list[QueueEntry] = field(default_factory=list)
    branch_updates: list[BranchUpdate] = field(default_factory=list)
    stacks: list[Stack] = field(default_factory=list)
    forks: list[Fork] = field(default_factory=list)
    activity: list[Activity] = field(default_factory=list)
    bots: list[User] = field(
        default_factory=lambda: [User(16, APP_LOGIN, "write"), User(17, ACTIONS_LOGIN, "write")]
    )
    news: list[News] = field(default_factory=list)
    clock: Clock = field(default_factory=Clock)
    offers_activity: bool = True
    offers_stacks: bool = True
    offers_async_merge: bool = True
    closes_by_keywords: bool = False
    lists_custom_refs: bool = True
    last_id: int = 1000

    def now(self) -> float:
        return self.clock.now()

    def announce(
        self,
        event: str,
        action: str | None,
        sender: str | None,
        subject: object = None,
        pull: PullRequest | None = None,
        **extras: object,
    ) -> None:
        self.news.append(News(event, action, sender, subject, pull, extras))

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    def user(self, login: str) -> User | None:
        accounts = self.bots if login.endswith(BOT_SUFFIX) else self.users
        return next((user for user in accounts if user.login.lower() == login.lower()), None)

    def team(self, slug: str) -> Team | None:
        return next((team for team in self.teams if team.slug == slug.lower()), None)

    def label(self, name: str) -> Label | None:
        return next((label for label in self.labels if label.name.lower() == name.lower()), None)

    def pull(self, number: int) -> PullRequest | None:
        return self.pulls[number - 1] if 1 <= number <= len(self.pulls) else None

    def queue_entry(self, pull: PullRequest) -> QueueEntry | None:
        """An entry lapses as soon as its pull request is no longer the one that was queued."""
        if pull.state != "OPEN" or pull.draft or not self.repository.has_merge_queue(pull.base):
            return None
        wanted = (pull.number, pull.base, pull.head_oid)
        return next((e for e in self.merge_queue if (e.number, e.base, e.head) == wanted), None)

    def branch_tip(self, branch: str) -> str | None:
        return self.refs.get(ref_of(branch))

    def stack_of(self, pull: PullRequest) -> Stack | None:
        return next((stack for stack in self.stacks if pull.number in stack.members), None)

    def fork_named(self, full_name: str) -> Fork | None:
        return next((f for f in self.forks if f.full_name.lower() == full_name.lower()), None)

    def fork_of(self, login: str) -> Fork | None:
        return next((fork for fork in self.forks if fork.owner.lower() == login.lower()), None)

    def can_push(self, login: str) -> bool:
        user = self.user(login)
        return user is not None and user.can_push


def ref_of(branch: str) -> str:
    """A fork's branch is OWNER:BRANCH."""
    owner, _, name = branch.rpartition(":")
    return f"{FORK_PREFIX}{owner}/" * bool(owner) + BRANCH_PREFIX + name


def branch_of(ref: str) -> str | None:
    owner = ""
    if ref.startswith(FORK_PREFIX):
        owner, _, ref = ref.removeprefix(FORK_PREFIX).partition("/")
    if not ref.startswith(BRANCH_PREFIX):
        return None
    return f"{owner}:" * bool(owner) + ref.removeprefix(BRANCH_PREFIX)


def initial_state(default_branch: str, now: float) -> State:
    return State(
        repository=Repository(default_branch, created_at=now),
        users=[
            User(11, "alice", "write"),
            User(12, "bob", "write"),
            User(13, "carol", "admin"),
            User(14, "mallory", "read"),
            User(15, "stackbot", "write"),
        ],
        teams=[Team(21, "gpu", ["bob", "carol"])],
    )


def app_id(slug: str) -> int:
    return _ACTIONS_APP_ID if slug == "github-actions" else 100_000 + crc32(slug.encode()) % 900_000
