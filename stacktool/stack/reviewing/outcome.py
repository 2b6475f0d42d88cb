"""What `checkout`, `cherry-pick` and `review` report."""

from dataclasses import dataclass, replace

from stacktool.model.commit import Commit
from stacktool.model.pull import PullRequest
from stacktool.stack.summary import Summary


@dataclass(frozen=True)
class Row:
    change: Summary
    action: str
    version: int | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Outcome:
    rows: tuple[Row, ...]  # bottom first
    notes: tuple[str, ...] = ()


def of_commit(commit: Commit, pull: PullRequest | None) -> Summary:
    summary = Summary.of_pull(pull) if pull else Summary(None, "", None, None, None, None, None)
    return replace(summary, commit=commit.oid, title=commit.message.title)


def of_pull(pull: PullRequest, head: str) -> Summary:
    return replace(Summary.of_pull(pull), commit=head)
