"""Writing a commit, and putting it on HEAD."""

from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.git import checkout, worktrees
from stacktool.git.clone import Head, head_moved
from stacktool.git.runner import encode
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Commit
from stacktool.model.reverts.note import RevertNote
from stacktool.model.words import counted
from stacktool.revert.landed_change import LandedChange, TrunkHistory
from stacktool.state.journal import Journal


def has_other_work(past: TrunkHistory, subject: LandedChange) -> bool:
    """Whether any commit that HEAD adds to the trunk is about something else."""
    notes = (RevertNote.of(commit.message) for commit in past.unlanded)
    return any(note is None or note.commit != subject.commit.oid for note in notes)


def needs_here(past: TrunkHistory, alternative: str) -> RefusedError:
    return RefusedError(
        f"HEAD has {counted(len(past.unlanded), 'commit')} that {past.trunk.name} lacks.",
        f"Add --here to build on top of that, or {alternative}.",
    )


def write_commit(
    writer: CommitWriter, tree: str, parent: str, message: str, author: str | None
) -> Commit:
    if author is None:
        commit = writer.create(tree, (parent,), message)
    else:
        commit = writer.write(Commit("", tree, (parent,), encode(author), encode(message)))
    writer.flush()
    return commit


def advance_head(context: Context, head: Head, new: str, command: str, *, dry_run: bool) -> None:
    """Files first: after a kill in between, a rerun finds them as it wants them."""
    clone = context.clone
    if clone.worktree is None and not dry_run:
        raise UsageError(
            f"This clone is bare, so a {command} has no checkout to go on.",
            "Run it in an ordinary clone" + (", or add --submit." if command == "revert" else "."),
        )
    if clone.head() != head:
        raise head_moved(head)
    worktrees.check_only_here(clone, head)
    checkout.switch_tree(clone, head.oid, new, rehearsal=dry_run)
    if not dry_run:
        move_head(context, head, new, command)


def move_head(context: Context, head: Head, new: str, command: str) -> None:
    Journal(context).record_move(command, head.ref, head.oid, new)
    context.clone.move_head(head, new, f"stacktool {command}")
