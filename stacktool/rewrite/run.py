"""Running a rewrite: replay its picks, then move the branch or pause at a conflict."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stacktool.changes.summary import ReportRow
from stacktool.context import Context
from stacktool.git import notes, objects
from stacktool.git.clone import Head
from stacktool.git.merging import Merger
from stacktool.model.commits.commit import Commit
from stacktool.rewrite import conflicts, git_conflicts
from stacktool.rewrite.conflicts import WorkingState
from stacktool.rewrite.move_branch import apply_move, branch_move
from stacktool.rewrite.pause import check_head_is_in_place
from stacktool.rewrite.picks import PausedRewrite, Rewrite
from stacktool.rewrite.replay import Replay
from stacktool.state.paused import Paused, decode_state


@dataclass(frozen=True)
class Rewritten:
    """A rewrite that has run to its end."""

    rewrite: Rewrite
    successors: dict[str, Commit]  # by pick; one that was left out has none
    is_moved: bool
    dry_run: bool

    def rows(self, moved: str, emptied: tuple[str, str | None]) -> Iterator[ReportRow]:
        """One for each pick. The arguments say what to call those that have no action."""
        for pick in self.rewrite.picks:
            summary, action, reason = pick.summary, pick.action, pick.reason
            if new := self.successors.get(pick.commit):
                action = action or ("unchanged" if new.oid == pick.commit else moved)
                oid = pick.commit if self.dry_run else new.oid
                summary = replace(summary, commit=oid, title=new.message.title)
            elif not pick.is_left_out:
                action, reason = emptied
            yield ReportRow(summary, action or moved, reason)

    @property
    def notes(self) -> list[str]:
        kept = (pick for pick in self.rewrite.picks if pick.commit in self.successors)
        return [*self.rewrite.notes, *(pick.note for pick in kept if pick.note)]


def run_rewrite(
    context: Context, merger: Merger, rewrite: Rewrite, state: WorkingState | None = None
) -> Rewritten:
    """Raises ConflictError if it pauses. Call it inside `pause.editing`."""
    clone, head = context.clone, rewrite.head
    state = state or WorkingState(head, head.oid)
    while (replay := Replay(clone, merger, rewrite)).conflict:
        if not rewrite.pauses_in_git:
            raise conflicts.pause(context, rewrite, replay, state)
        rewrite, state = git_conflicts.pause(context, merger, rewrite, replay, state)
    built = replay.build(dry_run=context.dry_run)
    top, earlier = built.top, objects.read_commits(clone, rewrite.done.values())
    successors = {old: earlier[new] for old, new in rewrite.done.items()} | built.successors
    if rewrite.command != "cherry-pick" and not context.dry_run:  # As in git, a copy gets none.
        notes.copy(clone, rewrite.done | built.new_ids, "rebase")
    move = state.move(rewrite, Head(top.oid, head.ref), top.tree)
    if is_moved := top.oid != head.oid:
        move = replace(move, entries=branch_move(context, rewrite.command, head, top).entries)
    if is_moved or rewrite.resolutions or rewrite.todo is not None:
        apply_move(context, move)
    return Rewritten(rewrite, successors, is_moved, context.dry_run)


def continue_rewrite(context: Context, paused: Paused) -> Rewritten:
    """Go on after a conflict. It needs no network: the picks were fixed at the start."""
    clone = context.clone
    stored = decode_state(clone, paused.details, PausedRewrite)
    if not paused.in_git:
        is_detached = paused.command == "rebase"
        check_head_is_in_place(context, paused, "HEAD" if is_detached else paused.head.ref)
    if paused.in_git:
        rewrite, state = git_conflicts.read_resolution(context, stored)
    elif stored.rewrite.pauses_in_git:  # It was interrupted before git held the conflict.
        rewrite, state = stored.rewrite, WorkingState(clone.head(), paused.at)
    else:
        rewrite, state = conflicts.read_resolution(clone, stored)
    with Merger(clone, rewrite.trunk.tip) as merger:
        return run_rewrite(context, merger, rewrite, state)
