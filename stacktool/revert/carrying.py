"""Committing a landed change again on HEAD, under its author's name."""

from stacktool.context import Context
from stacktool.git.clone import Head
from stacktool.git.merging import Merged
from stacktool.git.writer import CommitWriter
from stacktool.model.reverts.note import RevertNote
from stacktool.revert import editing
from stacktool.revert.committing import advance_head, write_commit
from stacktool.revert.landed_change import LandedChange
from stacktool.revert.outcome import RevertOutcome, RevertRow, on_head, preview, submit_command


def carry_to_head(
    context: Context,
    head: Head,
    subject: LandedChange,
    note: RevertNote,
    merged: Merged,
    message: str,
    *,
    edit: bool,
    dry_run: bool,
) -> RevertOutcome:
    clone, command = context.clone, note.action.lower()
    writer = CommitWriter(clone, rehearsal=dry_run or edit)
    commit = write_commit(writer, merged.tree, head.oid, message, subject.author)
    if edit and not dry_run:
        texts = message, message, message
        editing.begin(
            context,
            editing.Pending(
                command, head.oid, head.oid, merged.tree, subject.author, merged.conflicts, *texts
            ),
        )
    else:
        advance_head(
            context, head, commit.tree if dry_run else commit.oid, command, dry_run=dry_run
        )
    shown = preview(clone, head.oid, commit) if dry_run else None
    made = RevertRow(
        on_head(commit, exists=not (dry_run or edit)),
        "editing" if edit else "committed",
        note,
        preview=shown,
    )
    return RevertOutcome(
        (made,),
        next_command=f"stacktool {command} --continue" if edit else submit_command(note),
    )
