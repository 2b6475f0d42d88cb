"""Finding the revision of a pull request, even if a crash kept its id from being recorded."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING

from stacktool.changes.revisions import announced_revision, latest_announcement
from stacktool.context import Context
from stacktool.model.pulls.pull import PullRequest
from stacktool.phabricator.values import SUMMARY, Revision, RevisionDiff
from stacktool.submit.phab.record import ExportRecord, latest_record

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator

_CLOCK_SKEW_SECONDS = 3600
_RECENT_BY_ANYONE = 500
_PULL_NUMBER = re.compile(r"/pull/([0-9]{1,9})\b")


@dataclass(frozen=True)
class FoundRevision:
    """A revision with its diffs, and our record on the newest diff that has one."""

    revision: Revision
    diffs: Sequence[RevisionDiff]  # the current one first
    record: ExportRecord | None = None
    recorded_on: RevisionDiff | None = None

    def belongs_to(self, pull: PullRequest | None) -> bool:
        return bool(pull and self.record and self.record.pull_id == pull.node_id)


def read_revisions(phabricator: "Phabricator", ids: Collection[str]) -> dict[str, FoundRevision]:
    return _with_diffs(phabricator, list(phabricator.revisions(ids).values()))


def find_unlinked(
    phabricator: "Phabricator", pulls: Sequence[PullRequest]
) -> dict[int, FoundRevision]:
    """The oldest open revision that was made for each, by PR number. None is older than its PR."""
    if not pulls:
        return {}
    since = int(min(pull.created for pull in pulls).timestamp()) - _CLOCK_SKEW_SECONDS
    recent = list(islice(phabricator.revisions_since(since), _RECENT_BY_ANYONE))
    if len(recent) == _RECENT_BY_ANYONE:
        recent += phabricator.revisions_since(since, phabricator.viewer.phid)
    numbers = {str(pull.number) for pull in pulls}
    mentioning = [
        revision
        for revision in recent
        if numbers & set(_PULL_NUMBER.findall(revision.texts[SUMMARY])) and not revision.is_closed
    ]
    # Anyone may mention a PR, so only the record settles it.
    candidates = reversed(_with_diffs(phabricator, mentioning).values())
    by_pull: dict[int, FoundRevision] = {}
    for found in candidates:
        for pull in filter(found.belongs_to, pulls):
            by_pull.setdefault(pull.number, found)
    return by_pull


def is_announced(context: Context, pull: PullRequest, revision: str, viewer: str) -> bool:
    """Whether a comment on the PR names the revision: a trusted one, or the viewer's own."""
    if announced_revision(context, pull) == revision:
        return True
    own = latest_announcement(pull, lambda comment, _: comment.author == viewer)
    return own == revision and not context.github.can_write(context.remote.repo, viewer)


def _with_diffs(
    phabricator: "Phabricator", revisions: Sequence[Revision]
) -> dict[str, FoundRevision]:
    diffs = phabricator.diffs([revision.id for revision in revisions])
    found = {}
    for revision in revisions:
        recorded_on, record = latest_record(revision, diffs[revision.id]) or (None, None)
        found[revision.id] = FoundRevision(revision, diffs[revision.id], record, recorded_on)
    return found
