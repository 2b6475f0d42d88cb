"""What every workflow reports about a change."""

from dataclasses import dataclass
from typing import Self

from stacktool.changes.change import Change
from stacktool.model.commits.commit import Commit
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.remote import RepoId


@dataclass(frozen=True)
class Summary:
    """These field names are the keys of the JSON output."""

    commit: str | None
    title: str
    pr: int | None
    url: str | None
    head: str | None
    base: str | None
    revision: str | None

    @classmethod
    def of(
        cls,
        change: Change,
        repo: RepoId | None,
        now: Commit | None = None,
        slot: Slot | None = None,
    ) -> Self:
        """`now` is the commit that has replaced the change's, `slot` the one it will get."""
        commit, pull, slot = now or change.commit, change.pull, slot or change.slot
        link = change.tracking.link
        return cls(
            commit=commit.oid,
            title=commit.message.title,
            pr=change.number,
            url=pull.url if pull else (repo or link.repo).pull_url(link.number) if link else None,
            head=pull.head if pull else slot.head if slot else None,
            base=pull.base if pull else slot.base if slot else None,
            revision=next(iter(change.revisions), None),
        )

    @classmethod
    def of_pull(cls, pull: PullRequest) -> Self:
        revision = pull.body.revisions[0].id if pull.body.revisions else None
        return cls(None, pull.title, pull.number, pull.url, pull.head, pull.base, revision)


@dataclass(frozen=True)
class ReportRow:
    """One change, and what a command did to it."""

    change: Summary
    action: str
    reason: str | None = None


@dataclass(frozen=True)
class Report:
    """What a command did to each change."""

    changes: tuple[ReportRow, ...]  # bottom first
    notes: tuple[str, ...] = ()
