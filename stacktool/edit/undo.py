"""`undo`: take back the last stacktool command on this branch. It changes nothing on GitHub."""

from collections.abc import Iterator
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import LocalStack, StackReader, Trunk
from stacktool.changes.summary import Report, ReportRow
from stacktool.changes.trunk import find_trunk_offline
from stacktool.context import Context
from stacktool.edit.stacks import stack_under, summarize
from stacktool.edit.undo_history import PastCommand, UndoHistory
from stacktool.edit.undo_trailers import relinked
from stacktool.errors import RefusedError
from stacktool.git import history, notes, objects, worktrees
from stacktool.git.clone import Head
from stacktool.model.words import counted, listed
from stacktool.rewrite.move_branch import apply_move
from stacktool.rewrite.pause import editing
from stacktool.state.journal import Journal, JournalEntry
from stacktool.state.paused import Move

# They committed what was staged and touched no file, so moving the branch back stages it again.
_TOOK_STAGED_CHANGES = {"amend", "absorb"}


@dataclass(frozen=True)
class Undone:
    """The command that was taken back, if there was one."""

    entry: JournalEntry | None
    report: Report


def list_commands(context: Context) -> tuple[list[PastCommand], JournalEntry | None]:
    """Oldest first, and the one that `undo` would come to next."""
    past = UndoHistory(context.clone, Journal(context).entries)
    return past.commands, past.next_to_undo(Head("", context.clone.head_ref()))


def undo(context: Context) -> Undone:
    clone = context.clone
    with editing(context, "undo") as (finished, _):
        past, head = UndoHistory(clone, Journal(context).entries), clone.head()
        if finished:
            done = (
                command.entry
                for command in past.commands
                if command.entry.key == finished.entries[-1].undoes
            )
            return Undone(next(done, None), Report(()))
        if (entry := past.next_to_undo(head)) is None:
            return Undone(None, Report((), (_nothing_to_undo(past, head),)))
        if entry.way_back or not (entry.old and entry.new):
            raise RefusedError(
                f"`stacktool {entry.command}` cannot be undone from here: {entry.words}",
                entry.way_back,
            )
        if entry.left:
            return _switch_back(context, past, head, entry)
        # It may have been cut short before the branch moved, or been taken back by hand.
        has_effect = not past.stands_for(head.oid, entry.old)
        if has_effect and not past.stands_for(head.oid, entry.new):
            raise _later_work(context, head, entry, entry.new)

        trunk = _trunk(context)
        now = before = _stack_at(context, head.oid, trunk)
        new, tree = head.oid, head.oid
        if has_effect and (edit := past.published_by(entry)) and _had_pulls(context, edit, trunk):
            entry = edit
        assert entry.old and entry.new
        # All that a submit does to commits is to link them, and that must stay.
        if has_effect and entry.command != "submit":
            before = _stack_at(context, entry.old, trunk)
            after = _stack_at(context, entry.new, trunk)
            top, predecessors = relinked(context, before, after, now)
            new, tree = top.oid, top.tree
            if not context.dry_run:
                like = "rebase" if entry.command in ("rebase", "pull") else "amend"
                notes.copy_back(clone, predecessors, like)
        with_files = new != head.oid and entry.command not in _TOOK_STAGED_CHANGES
        time = int(context.clock.now())
        record = JournalEntry("undo", time, head.ref, head.oid, new, undoes=entry.key)
        _move(context, head, Head(new, head.ref), tree if with_files else None, record)
        if not context.dry_run:
            before = _stack_at(context, new, trunk)

    restored = identify_offline(context, before)
    warnings = _notes(entry, restored, past, was_submitted=head.oid != entry.new)
    rows = _rows(context, restored, identify_offline(context, now))
    return Undone(entry, Report(rows, tuple(warnings) if has_effect else ()))


def _move(context: Context, old: Head, new: Head, tree: str | None, record: JournalEntry) -> None:
    trees = (old.oid, tree) if tree else None
    move = Move(
        "undo", old, new, trees, branch_tip=new.oid, entries=(record,), rerun="stacktool undo"
    )
    apply_move(context, move)


def _had_pulls(context: Context, edit: JournalEntry, trunk: Trunk) -> bool:
    """Whether the stack had PRs before this edit, which restoring and submitting it would reset."""
    if not (edit.old and objects.present(context.clone, [edit.old])):
        return False
    return any(c.number for c in identify_offline(context, stack_under(context, edit.old, trunk)))


def _switch_back(context: Context, past: UndoHistory, head: Head, entry: JournalEntry) -> Undone:
    """Returns HEAD to where a checkout took it from. No branch moves."""
    assert entry.left and entry.old and entry.new
    clone, back = context.clone, Head(entry.old, "HEAD")
    if head != (entry.old, entry.left) and not past.stands_for(head.oid, entry.new):
        raise _later_work(context, head, entry, entry.new)
    if entry.left != "HEAD" and (tip := clone.resolve(entry.left)):
        back = Head(tip, entry.left)
        if place := worktrees.other_worktree_on(clone, back.ref):
            raise RefusedError(
                f"{back.branch} is checked out in {place} by now.",
                f"Run `git switch --detach {back.branch}` to get its files here.",
            )
    record = JournalEntry("undo", int(context.clock.now()), entry.ref, head.oid, undoes=entry.key)
    _move(context, head, back, back.oid, record)
    note = f"HEAD {'would be' if context.dry_run else 'is'} back on {back.branch or back.oid[:10]}."
    return Undone(entry, Report((), (note,)))


def _trunk(context: Context) -> Trunk:
    reader = StackReader(context, None)
    name = reader.trunk_name(reader.guess_default_branch())
    tip = reader.tracked_tip(name) if name else None
    return Trunk(name, tip) if name and tip else find_trunk_offline(context, None)


def _stack_at(context: Context, oid: str, trunk: Trunk) -> LocalStack:
    if not objects.present(context.clone, [oid]):
        raise RefusedError(
            f"git has discarded {oid[:10]}, so there is nothing to go back to.",
            "`git reflog` lists what it still has.",
        )
    return stack_under(context, oid, trunk)


def _nothing_to_undo(past: UndoHistory, head: Head) -> str:
    words = f"There is nothing to undo on {head.branch or 'this detached HEAD'}."
    standing = [command.entry for command in past.commands if not command.is_undone]
    if standing and (branch := Head("", standing[-1].ref).branch):
        words += f" The last command, {standing[-1].command}, was run on {branch}."
    return words


def _later_work(context: Context, head: Head, entry: JournalEntry, new: str) -> RefusedError:
    clone, name = context.clone, head.branch or "HEAD"
    since = f"since `stacktool {entry.command}`"
    problem = f"{name} has changed {since}, and undoing that would lose your later work."
    hint = f"To go back anyway, run `git reset --keep {new[:10]}` and then `stacktool undo`."
    if history.is_ancestor(clone, new, head.oid):
        later = objects.read_commits(clone, history.walk(clone, [head.oid], [new]).parents)
        labels = listed((commit.label for commit in later.values()), 3)
        problem = f"{name} has gained {counted(len(later), 'commit')} {since}: {labels}."
        hint = f"Undoing would lose that work. {hint}"
    return RefusedError(problem, hint)


def _rows(context: Context, restored: list[Change], before: list[Change]) -> tuple[ReportRow, ...]:
    present = {change.commit.oid for change in before}
    rows = [
        ReportRow(summarize(context, c), "unchanged" if c.commit.oid in present else "restored")
        for c in restored
    ]
    if all(entry.action == "unchanged" for entry in rows):
        rows += [ReportRow(summarize(context, c), "dropped") for c in before[len(restored) :]]
    return tuple(rows)


def _notes(
    entry: JournalEntry, restored: list[Change], past: UndoHistory, *, was_submitted: bool
) -> Iterator[str]:
    if entry.command == "submit":
        standing = [a.entry for a in past.commands if not a.is_undone and a.entry.ref == entry.ref]
        yield "A submit changes no code here, and the commits stay linked to their PRs."
        if len(standing) > 1 and standing[-2].new == entry.old:
            yield (
                f"`stacktool undo` again takes back the {standing[-2].command} before it, "
                "and a submit then puts the PRs back too."
            )
        else:
            yield "The PRs are as you submitted them. `stacktool close TARGET` closes one."
        return
    if entry.command in _TOOK_STAGED_CHANGES:
        yield "Any changes that it took are staged again."
    if entry.command == "link":
        yield "The PR's text is left as it is. `stacktool link` changes both."
    if was_submitted and any(change.number for change in restored):
        yield "Run `stacktool submit` to put the PRs back too."
