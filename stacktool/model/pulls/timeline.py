"""What has happened on a pull request: reviews, threads, force pushes and changes of base."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from stacktool.model.pulls.layout import branch_user
from stacktool.model.pulls.pull import PullRequest


class ReviewVerdict(StrEnum):
    APPROVED = "approved"
    CHANGES_REQUESTED = "changes-requested"
    COMMENTED = "commented"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class GivenReview:
    author: str | None
    verdict: ReviewVerdict
    body: str
    commit: str | None
    time: datetime
    by_writer: bool
    predates_base_move: bool


@dataclass(frozen=True)
class ForcePush:
    """A commit is None once GitHub has thrown it away."""

    before: str | None
    after: str | None
    actor: str | None
    time: datetime


@dataclass(frozen=True)
class ThreadComment:
    author: str | None
    body: str
    time: datetime


@dataclass(frozen=True)
class Thread:
    path: str
    line: int | None  # in the commit on which it was opened
    commit: str | None
    is_resolved: bool
    comments: tuple[ThreadComment, ...]
    omitted: int  # replies past the first hundred comments


@dataclass(frozen=True)
class Activity:
    """Everything is oldest first."""

    pull: PullRequest
    reviews: tuple[GivenReview, ...]
    force_pushes: tuple[ForcePush, ...]
    former_bases: tuple[str, ...]  # branch names
    lost_base_tips: tuple[str, ...]  # commits that were forced off the base
    asked_users: tuple[str, ...]
    asks_a_team: bool

    def asks(self, login: str) -> bool:
        return any(is_same_user(user, login) for user in self.asked_users)

    def reviews_by(self, login: str) -> list[GivenReview]:
        return [review for review in self.reviews if is_same_user(review.author, login)]

    def last_reading_by(self, login: str) -> GivenReview | None:
        """GitHub files a reply to a thread as a wordless review of a head that may be unread."""
        reviews = self.reviews_by(login)
        whole = [
            each for each in reviews if each.body or each.verdict is not ReviewVerdict.COMMENTED
        ]
        return whole[-1] if whole else next(iter(reviews), None)

    @property
    def opinions(self) -> list[GivenReview]:
        """Each reviewer's latest approval, request for changes or dismissed review."""
        latest = {r.author: r for r in self.reviews if r.verdict is not ReviewVerdict.COMMENTED}
        return list(latest.values())


def is_same_user(one: str | None, other: str) -> bool:
    return one is not None and branch_user(one).lower() == branch_user(other).lower()
