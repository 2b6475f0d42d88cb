"""`unlink`: detach commits from their pull requests. It needs no network."""

from collections.abc import Sequence

from stacktool.changes import policy
from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import read_offline
from stacktool.changes.lost_trailers import remember_unlinked
from stacktool.changes.summary import Report, ReportRow
from stacktool.changes.targets import pick_changes
from stacktool.context import Context
from stacktool.edit.stacks import reword_stack, summarize
from stacktool.model.commits.message import Message
from stacktool.rewrite.move_branch import move_ref
from stacktool.state.journal import Journal
from stacktool.state.lock import clone_lock


def unlink(context: Context, targets: Sequence[str], base: str | None) -> Report:
    with clone_lock(context, "unlink"):
        stack = read_offline(context, base)
        changes = identify_offline(context, stack)
        config = policy.usable_trunk_config(context.clone, stack.trunk)[0]
        chosen = pick_changes(context, changes, targets)

        def detached(change: Change) -> Message:
            if config.numbers_revisions and change.number:  # Such an id goes with its PR.
                return change.message.without_revision(f"D{change.number}")
            return change.message

        successors = reword_stack(context, changes, {c.commit.oid: detached(c) for c in chosen})
        if any(old != new.oid for old, new in successors.items()) and not context.dry_run:
            # Or the next submit would take these commits for ones that lost their trailers.
            Journal(context).disown({change.slot for change in chosen})
        if not context.dry_run:
            links = ((c.commit, (c.lost_trailers or c).tracking) for c in chosen)
            remember_unlinked(context, links)
        move_ref(context, "unlink", stack.head, successors)

    rows = [
        ReportRow(
            summarize(context, change, successors[change.commit.oid]),
            "unlinked" if change.spent_tracking or change.lost_trailers else "unchanged",
        )
        for change in changes
        if change in chosen
    ]
    notes = [
        f"#{change.number} is left as it is. To close it: `stacktool close {change.number}`"
        for change in chosen
        if change.number
    ]
    return Report(tuple(rows), tuple(notes))
