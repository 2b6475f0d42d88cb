"""`undo`: take back the last stacktool command on this branch. It changes nothing on GitHub."""

from collections.abc import Iterator
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import LocalStack, StackReader, Trunk
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.trunk import find_trunk_offline
from stacktool.context import Context
from stacktool.edit.undo_history import Act, History
from stacktool.edit.undo_trailers import relinked
from stacktool.errors import RefusedError
from stacktool.git import checkout, history, objects, switching
from stacktool.git.clone import Head
from stacktool.model.words import counted, listed
from stacktool.rewrite.engine import stack_under
from stacktool.rewrite.move_branch import editing, move_branch
from stacktool.state.journal import Journal, JournalEntry

# They committed what was staged and touched no file, so moving the branch back stages it again.
_TOOK_STAGED_CHANGES = {"amend", "absorb"}


@dataclass(frozen=True)
class Undone:
    entry: JournalEntry | None
    report: Report


def list_acts(context: Context) -> tuple[list[Act], JournalEntry | None]:
    """Oldest first, and the one that `undo` would come to next."""
    past = History(context.clone, Journal(context).entries)
    return past.acts, past.next_to_undo(Head("", context.clone.head_ref()))


def undo(context: Context, dry_run: bool) -> Undone:
    clone = context.clone
    with editing(context, "undo", dry_run) as finished:
        past, head = History(clone, Journal(context).entries), clone.head()
        if finished and finished.undoes:
            done = (act.entry for act in past.acts if act.entry.key == finished.undoes)
            return Undone(next(done, None), Report(()))
        if (entry := past.next_to_undo(head)) is None:
            return Undone(None, Report((), (_nothing_to_undo(past, head),)))
        if entry.way_back or not (entry.old and entry.new):
            raise RefusedError(
                f"`stacktool {entry.command}` cannot be undone from here: {entry.words}",
                entry.way_back,
            )
        if entry.left:
            return _switch_back(context, past, head, entry, dry_run)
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
            top = relinked(context, before, after, now, dry_run=dry_run)
            new, tree = top.oid, top.tree
        with_files = new != head.oid and entry.command not in _TOOK_STAGED_CHANGES
        if not dry_run:
            move_branch(context, head, new, "undo", with_files=with_files, undoes=entry.key)
            before = _stack_at(context, new, trunk)
        elif with_files:
            checkout.switch_tree(clone, head.oid, tree, rehearsal=True)

    restored = identify_offline(context, before)
    notes = _notes(entry, restored, past, was_submitted=head.oid != entry.new)
    acted = _account(context, restored, identify_offline(context, now))
    return Undone(entry, Report(acted, tuple(notes) if has_effect else ()))


def _had_pulls(context: Context, edit: JournalEntry, trunk: Trunk) -> bool:
    """Then the way to take its submit back is to restore the stack and submit that."""
    if not (edit.old and objects.present(context.clone, [edit.old])):
        return False
    return any(c.number for c in identify_offline(context, stack_under(context, edit.old, trunk)))


def _switch_back(
    context: Context, past: History, head: Head, entry: JournalEntry, dry_run: bool
) -> Undone:
    """Returns HEAD to where a checkout took it from. No branch moves."""
    assert entry.left and entry.old and entry.new
    clone, back = context.clone, Head(entry.old, "HEAD")
    if head != (entry.old, entry.left) and not past.stands_for(head.oid, entry.new):
        raise _later_work(context, head, entry, entry.new)
    if entry.left != "HEAD" and (tip := clone.resolve(entry.left)):
        back = Head(tip, entry.left)
        if place := switching.other_worktree_on(clone, back.ref):
            raise RefusedError(
                f"{back.branch} is checked out in {place} by now.",
                f"Run `git switch --detach {back.branch}` to get its files here.",
            )
    checkout.switch_tree(clone, head.oid, back.oid, rehearsal=dry_run)
    if not dry_run:
        switching.switch_head(clone, head, back)
        time = int(context.clock.now())
        Journal(context).record(JournalEntry("undo", time, entry.ref, head.oid, undoes=entry.key))
    note = f"HEAD {'would be' if dry_run else 'is'} back on {back.branch or back.oid[:10]}."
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


def _nothing_to_undo(past: History, head: Head) -> str:
    words = f"There is nothing to undo on {head.branch or 'this detached HEAD'}."
    standing = [act.entry for act in past.acts if not act.is_undone]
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


def _account(
    context: Context, restored: list[Change], before: list[Change]
) -> tuple[ReportRow, ...]:
    repo, present = context.remote.repo, {change.commit.oid for change in before}
    acted = [
        ReportRow(Summary.of(c, repo), "unchanged" if c.commit.oid in present else "restored")
        for c in restored
    ]
    if all(entry.action == "unchanged" for entry in acted):
        acted += [ReportRow(Summary.of(c, repo), "dropped") for c in before[len(restored) :]]
    return tuple(acted)


def _notes(
    entry: JournalEntry, restored: list[Change], past: History, *, was_submitted: bool
) -> Iterator[str]:
    if entry.command == "submit":
        standing = [a.entry for a in past.acts if not a.is_undone and a.entry.ref == entry.ref]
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
