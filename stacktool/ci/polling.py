"""Which PRs the bot triggers, in a repository too large to trigger them all."""

from collections.abc import Collection
from itertools import islice

from stacktool.ci.jobs.rows import EXPIRED, ONLY_EMULATED
from stacktool.ci.results.records import JobLease
from stacktool.ci.select.trust import UNAPPROVED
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
    """These PRs, and the open ones in their stacks, which may wait for the same jobs."""
    pulls = github.pulls(repo, sorted(numbers)) if numbers else []
    listed = {number for pull in pulls for number in pull.stack if number < 1 << 31}
    others = sorted(listed.difference(numbers))
    return [*pulls, *(p for p in (github.pulls(repo, others) if others else ()) if p.is_open)]


def pulls_with_leases(leases: Collection[JobLease]) -> set[int]:
    return {lease.pr for lease in leases if lease.pr and lease.pr < 1 << 31}


def pending_lanes(statuses: Statuses, *, with_dormant: bool) -> set[str]:
    """The pending lanes, in lower case. A dormant one waits for a person, not for a job.

    Leases do not tell this: a job has none while it is queued, shared with another PR, or left to
    another machine.
    """
    return {
        name.removeprefix(STATUS_PREFIX)
        for name, (status, _) in statuses.items()
        if name.startswith(STATUS_PREFIX)
        and status.state == "pending"
        and not status.description.startswith("skipped:")
        and (with_dormant or not any(words in status.description for words in _DORMANT))
    }
