"""`unlink`: detach commits from their pull requests. It needs no network."""

from collections.abc import Sequence

from stacktool.changes import policy
from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import read_offline
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.targets import pick_changes
from stacktool.context import Context
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.message import Message
from stacktool.plan.apply import Applier
from stacktool.rewrite.restack import restack
from stacktool.state.journal import Journal
from stacktool.state.lock import clone_lock


def unlink(context: Context, targets: Sequence[str], base: str | None, dry_run: bool) -> Report:
    with clone_lock(context, "unlink", dry_run):
        stack = read_offline(context, base)
        changes = identify_offline(context, stack)
        config = policy.usable_trunk_config(context.clone, stack.trunk)[0]
        chosen = pick_changes(context, changes, targets)

        def detached(change: Change, _is_moved: bool) -> Message | None:
            if change not in chosen:
                return None
            # An id that is only the PR's number goes with the PR.
            is_numbered = config.numbers_revisions and change.number
            return (
                change.message.without_revision(f"D{change.number}")
                if is_numbered
                else change.message
            )

        writer = CommitWriter(context.clone, rehearsal=dry_run)
        commits = restack(writer, changes, detached)
        if commits and commits[-1].oid != stack.head.oid and not dry_run:
            writer.flush()
            journal = Journal(context)
            # Or the next submit would take these commits for ones that lost their stamp.
            journal.disown({change.slot for change in chosen})
            Applier(context, "unlink", journal).move_head(stack.head, commits[-1].oid)

    acted = [
        ReportRow(
            Summary.of(change, context.remote.repo, None if dry_run else commit),
            "unlinked" if change.spent_tracking else "unchanged",
        )
        for change, commit in zip(changes, commits, strict=True)
        if change in chosen
    ]
    notes = [
        f"#{change.number} is left as it is. To close it: `stacktool close {change.number}`"
        for change in chosen
        if change.number
    ]
    return Report(tuple(acted), tuple(notes))
