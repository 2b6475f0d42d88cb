"""`inbox`: the pull requests that wait for my review, grouped by stack."""

from dataclasses import dataclass
from enum import StrEnum

from stacktool.changes.dossiers import Dossier
from stacktool.context import Context
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import Activity, ReviewVerdict, is_same_user
from stacktool.model.words import counted
from stacktool.review.grouping import into_stacks
from stacktool.review.reader import PullReader


class Reason(StrEnum):
    CHANGED = "changed"
    REQUESTED = "requested"
    TEAM = "team"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class InboxEntry:
    pull: PullRequest
    head: str
    reason: Reason


@dataclass(frozen=True)
class Inbox:
    stacks: tuple[tuple[InboxEntry, ...], ...]
    notes: tuple[str, ...]


def inbox(context: Context, *, drafts: bool) -> Inbox:
    with PullReader(context) as reader:
        context.progress.working("Looking for reviews to give")
        repo, me = reader.repository.id, reader.repository.viewer
        requested = f"review-requested:{me}"
        found = context.github.reviewing.search_open(repo, [requested, f"reviewed-by:{me}"])

        def request(activity: Activity) -> Reason | None:
            """Only the search knows my teams, but it may be out of date."""
            if activity.asks(me):
                return Reason.REQUESTED
            if activity.asks_a_team and activity.pull.number in found.hits[requested]:
                return Reason.TEAM
            last = activity.last_reading_by(me)
            return Reason.DISMISSED if last and last.verdict is ReviewVerdict.DISMISSED else None

        def may_wait(activity: Activity) -> bool:
            pull, last = activity.pull, activity.last_reading_by(me)
            has_moved = last is not None and last.commit != pull.head_oid
            return not is_same_user(pull.author, me) and (has_moved or bool(request(activity)))

        def reason(dossier: Dossier) -> Reason | None:
            last = dossier.activity.last_reading_by(me)
            has_changed = last is not None and reader.has_changed_since(dossier, last.commit)
            return Reason.CHANGED if has_changed else request(dossier.activity)

        dossiers = reader.dossiers(list(filter(may_wait, found.activities)))
        waiting = {
            each.number: InboxEntry(each.pull, each.head, why)
            for each in dossiers
            if (why := reason(each))
        }
    hidden = [number for number, each in waiting.items() if each.pull.is_draft and not drafts]
    stacks = (
        tuple(waiting[each.number] for each in stack if each.number in waiting.keys() - hidden)
        for stack in into_stacks(dossiers)
    )
    notes = [f"`stacktool inbox --drafts` also shows {counted(len(hidden), 'draft')}."]
    return Inbox(tuple(filter(None, stacks)), tuple(notes if hidden else ()))
