"""Which pull requests the hook should look at, in a repository too large to look at all."""

from collections.abc import Collection
from itertools import islice

from stacktool.ci.records import JobLease
from stacktool.ci.rows import EXPIRED, ONLY_EMULATED
from stacktool.ci.trust import UNAPPROVED
from stacktool.github.client import GitHub
from stacktool.github.statuses import Statuses
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.remote import RepoId
from stacktool.model.settings.lanes import STATUS_PREFIX

MOST_RECENT = 120  # three pages
_DORMANT = (EXPIRED, ONLY_EMULATED, UNAPPROVED)


def recent_pulls(github: GitHub, repo: RepoId) -> list[PullRequest]:
    return list(islice(github.list_pulls(repo, open_ones=True), MOST_RECENT))


def with_their_stacks(github: GitHub, repo: RepoId, numbers: Collection[int]) -> list[PullRequest]:
    """These, open or not, and the open ones beside them, which may wait for the same jobs."""
    pulls = github.pulls(repo, sorted(numbers)) if numbers else []
    listed = {number for pull in pulls for number in pull.stack if number < 1 << 31}
    others = sorted(listed.difference(numbers))
    return [*pulls, *(p for p in (github.pulls(repo, others) if others else ()) if p.is_open)]


def claimants(claims: Collection[JobLease]) -> set[int]:
    return {claim.pr for claim in claims if claim.pr and claim.pr < 1 << 31}


def pending_lanes(statuses: Statuses, *, dormant: bool) -> set[str]:
    """In lower case. A `dormant` one waits for a person, and not for another job to end.

    A job has no claim while it is queued, shared with another PR, or left to another machine.
    """
    return {
        name.removeprefix(STATUS_PREFIX)
        for name, (status, _) in statuses.items()
        if name.startswith(STATUS_PREFIX)
        and status.state == "pending"
        and not status.description.startswith("skipped:")
        and (dormant or not any(words in status.description for words in _DORMANT))
    }


def trunk_named_by(pull: PullRequest) -> str | None:
    """None for the default branch, and where only the PRs beneath it could tell."""
    if pull.slot and pull.body.marker:
        return pull.body.marker.base
    return None if pull.base.startswith("gh/") else pull.base
