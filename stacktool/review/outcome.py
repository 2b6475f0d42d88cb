"""What `checkout`, `cherry-pick` and `review` report."""

from dataclasses import dataclass, replace

from stacktool.changes.summary import Summary
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.pull import PullRequest


@dataclass(frozen=True)
class ReviewRow:
    """One PR, and what a command did with which version of it."""

    change: Summary
    action: str
    version: int | None = None
    reason: str | None = None


@dataclass(frozen=True)
class ReviewOutcome:
    """What a command did with each PR."""

    rows: tuple[ReviewRow, ...]  # bottom first
    notes: tuple[str, ...] = ()


def of_commit(commit: Commit, pull: PullRequest | None) -> Summary:
    summary = Summary.of_pull(pull) if pull else Summary(None, "", None, None, None, None, None)
    return replace(summary, commit=commit.oid, title=commit.message.title)


def of_pull(pull: PullRequest, head: str) -> Summary:
    return replace(Summary.of_pull(pull), commit=head)
