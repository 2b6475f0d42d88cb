"""`inbox`: the pull requests that wait for my review, grouped by stack."""

from dataclasses import dataclass
from enum import StrEnum

from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import ReviewVerdict, is_same_user
from stacktool.model.words import counted
from stacktool.review.grouping import into_stacks
from stacktool.review.pull_reader import PullReader


class Reason(StrEnum):
    """Why a PR waits for my review."""

    CHANGED = "changed"
    REQUESTED = "requested"
    TEAM = "team"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class InboxEntry:
    """One PR that waits for my review."""

    pull: PullRequest
    head: str
    reason: Reason


@dataclass(frozen=True)
class Inbox:
    """The answer of `inbox`."""

    stacks: tuple[tuple[InboxEntry, ...], ...]
    notes: tuple[str, ...]


def inbox(context: Context, *, drafts: bool) -> Inbox:
    with PullReader(context) as reader:
        context.progress.working("Looking for reviews to give")
        repo, me = reader.repository.id, reader.repository.viewer
        requested = f"review-requested:{me}"
        found = context.github.reviewing.search_open(repo, [requested, f"reviewed-by:{me}"])

        def request(pull: PullRequest) -> Reason | None:
            """Only the search knows my teams, but it may be out of date."""
            if pull.timeline.asks(me):
                return Reason.REQUESTED
            if pull.timeline.asks_a_team and pull.number in found.hits[requested]:
                return Reason.TEAM
            last = pull.timeline.last_review_by(me)
            return Reason.DISMISSED if last and last.verdict is ReviewVerdict.DISMISSED else None

        def may_wait(pull: PullRequest) -> bool:
            last = pull.timeline.last_review_by(me)
            has_moved = last is not None and last.commit != pull.head_oid
            return not is_same_user(pull.author, me) and (has_moved or bool(request(pull)))

        def reason(remote: RemoteChange) -> Reason | None:
            last = remote.pull.timeline.last_review_by(me)
            has_changed = last is not None and reader.has_changed_since(remote, last.commit)
            return Reason.CHANGED if has_changed else request(remote.pull)

        remotes = reader.load(list(filter(may_wait, found.pulls)))
        waiting = {
            each.number: InboxEntry(each.pull, each.head.oid, why)
            for each in remotes
            if (why := reason(each))
        }
    hidden = [number for number, each in waiting.items() if each.pull.is_draft and not drafts]
    stacks = (
        tuple(waiting[each.number] for each in stack if each.number in waiting.keys() - hidden)
        for stack in into_stacks(remotes, reader.repository.default_branch)
    )
    notes = [f"`stacktool inbox --drafts` also shows {counted(len(hidden), 'draft')}."]
    return Inbox(tuple(filter(None, stacks)), tuple(notes if hidden else ()))
