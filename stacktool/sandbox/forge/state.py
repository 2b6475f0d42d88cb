"""Everything GitHub remembers outside git."""

from dataclasses import dataclass, field
from typing import Any

from stacktool.sandbox.actions.records import Actions
from stacktool.sandbox.differential.records import Differential
from stacktool.sandbox.forge.clock import Clock
from stacktool.sandbox.forge.records.accounts import (
    ACTIONS_LOGIN,
    APP_LOGIN,
    BOT_SUFFIX,
    Team,
    User,
)
from stacktool.sandbox.forge.records.checks import CheckRun, CommitStatus
from stacktool.sandbox.forge.records.jobs import BranchUpdate, MergeRequest, QueueEntry
from stacktool.sandbox.forge.records.pulls import PullRequest, Stack
from stacktool.sandbox.forge.records.repository import Activity, Fork, Label, Repository
from stacktool.sandbox.forge.ref_names import ref_of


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
