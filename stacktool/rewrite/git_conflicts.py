"""Pausing a rebase or a cherry-pick inside git's own, and reading how far the user has taken it.

git's `--continue`, `--skip` and `--abort` then work as well as ours, and so do the user's merge
drivers, conflict style and rerere. We move to the last commit that merged, and git applies only
the one in conflict.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace

from stacktool.context import Context
from stacktool.errors import GitError, RefusedError
from stacktool.git import (
    checkout,
    conflict_markers,
    history,
    index,
    notes,
    objects,
    sequencer,
    trees,
)
from stacktool.git.clone import Clone, Head
from stacktool.git.merging import Merger
from stacktool.git.message_file import run_commit_hook
from stacktool.model.commits.commit import Commit
from stacktool.model.words import listed
from stacktool.rewrite import conflicts
from stacktool.rewrite.conflicts import WorkingState
from stacktool.rewrite.engine import Rebuilder
from stacktool.rewrite.move_branch import apply_move, finish_interrupted
from stacktool.rewrite.picks import PausedRewrite, Rewrite
from stacktool.rewrite.replay import Replay
from stacktool.state.journal import JournalEntry
from stacktool.state.paused import Move, OperationState, Paused, save_operation


def pause(
    context: Context, merger: Merger, rewrite: Rewrite, replay: Replay, state: WorkingState
) -> tuple[Rewrite, WorkingState]:
    """Raise the conflict once git holds it. Returns only if git could merge it after all."""
    assert replay.conflict
    clone, conflict, command = context.clone, replay.conflict, rewrite.command
    conflicts.check_can_pause(
        context, rewrite, replay, checkout.uncommitted_paths(clone, state.tree)
    )
    _check_ignored_files(clone, merger, replay, state)
    rewrite, paused, picks = _move_below_conflict(context, rewrite, replay, state)
    top = clone.head()

    # If git is killed, the next run takes its half-made pick back, and starts it again.
    back = Move(command, top, top, (conflict.tree, top.oid), ends_git=True)
    with index.locked(clone) as locked:
        save_operation(clone, OperationState(paused, back))
        ran = sequencer.start(locked, command, rewrite.head, top.oid, picks)
    position = sequencer.position(clone, command)
    if not ran.ok and not (ran.status == 1 and position and position.is_stopped):
        finish_interrupted(context)
        raise GitError(
            f"git could not start its {command}:\n{ran.stderr}",
            f"Fix what git reports and run `stacktool {command} --continue`, "
            f"or give up with `stacktool {command} --abort`.",
        )
    unmerged, in_git = index.unmerged_paths(clone), sequencer.is_ours(clone, command)
    head = clone.head()
    if ran.ok or not (unmerged or checkout.staged_unlike(clone, head.oid)):
        tree = objects.read_commit(clone, head.oid).tree
        rewrite = rewrite.resolving(conflict.sides, tree)
        details = paused.details | {"rewrite": asdict(rewrite)}
        paused = replace(paused, at=head.oid, in_git=in_git, details=details)
        save_operation(clone, OperationState(paused))
        return rewrite, WorkingState(head, tree, in_git=True)
    save_operation(clone, OperationState(replace(paused, in_git=True)))
    raise conflicts.conflict_error(
        clone, rewrite, conflicts.describe(rewrite, replay), conflict.paths
    )


def _check_ignored_files(clone: Clone, merger: Merger, replay: Replay, state: WorkingState) -> None:
    """git's `--continue` passes through each of these trees, and would overwrite such a file."""
    passed = [replay.tree]
    for pick in replay.blocked:
        passed.append(merger.replay(*replay.trees_of(pick), passed[-1]).tree)
    with index.scratch(clone) as scratch:
        for tree in dict.fromkeys(passed):
            checkout.check_switch(scratch, state.tree, tree)


def _move_below_conflict(
    context: Context, rewrite: Rewrite, replay: Replay, state: WorkingState
) -> tuple[Rewrite, Paused, list[Commit]]:
    """Commit the picks that merged, and move there. Returns the commits for git to apply too."""
    clone, command, head = context.clone, rewrite.command, rewrite.head
    is_rebase, entries = command == "rebase", list[JournalEntry]()
    if is_rebase and rewrite.todo is None:
        upstream = replay.commits[replay.blocked[0].commit].parents[0]
        run_commit_hook(clone, "pre-rebase", [upstream], context.progress.relay)
        # For `undo`, should git be the one to finish it.
        entries.append(JournalEntry(command, int(context.clock.now()), head.ref, head.oid))
    built, todo = replay.build(dry_run=False), tuple(pick.commit for pick in replay.blocked)
    rewrite = replace(rewrite, top=built.top.oid, todo=todo, done=rewrite.done | built.new_ids)
    picks = _commits_for_git(clone, replay)
    stand_ins = {commit.oid: oid for commit, oid in zip(picks, todo, strict=True)}
    if is_rebase:
        notes.copy(clone, rewrite.done | {old: new for new, old in stand_ins.items()}, command)
    details = asdict(PausedRewrite(rewrite, replay.conflict, stand_ins))
    paused = Paused(command, head, built.top.oid, details=details)
    move = state.move(rewrite, Head(built.top.oid, "HEAD" if is_rebase else head.ref), replay.tree)
    apply_move(context, replace(move, entries=tuple(entries)), paused)
    return rewrite, paused, picks


def _commits_for_git(clone: Clone, replay: Replay) -> list[Commit]:
    """git replays a commit from its parent. A pick of another change gets a stand-in."""
    commits = [replay.commits[pick.commit] for pick in replay.blocked]
    parents = objects.read_commits(clone, (commit.parents[0] for commit in commits))
    for place, (pick, commit) in enumerate(zip(replay.blocked, commits, strict=True)):
        before, after = replay.trees_of(pick)
        if (parents[commit.parents[0]].tree, commit.tree) != (before, after):
            (parent,) = objects.store_commits(clone, [objects.scratch_commit(before)])
            built = Rebuilder(clone, objects.read_commit(clone, parent))
            built.add(commit, after)
            commits[place] = built.finish()
    return commits


def read_resolution(context: Context, stored: PausedRewrite) -> tuple[Rewrite, WorkingState]:
    """The rewrite from where git stands, with what is staged as the stopped pick's result."""
    clone, rewrite = context.clone, stored.rewrite
    todo, is_stopped = _todo_of_git(clone, stored)
    if unmerged := index.unmerged_paths(clone):
        raise conflicts.still_unresolved(clone, rewrite, unmerged)
    with index.scratch(clone) as scratch:
        staged = index.staged_tree(scratch)
    if unstaged := sorted(checkout.uncommitted_paths(clone, staged)):
        raise RefusedError(
            f"You have unstaged changes in {listed(unstaged)}.",
            "`git add` what belongs in this commit, and put the rest aside with "
            "`git stash push -- FILE`. Then run the same command again.",
        )
    head = clone.head()
    top = objects.read_commit(clone, head.oid)
    state, made = WorkingState(head, top.tree, in_git=True), _made_by_git(clone, rewrite, head.oid)
    if todo and (is_stopped or made.get(todo[0]) == top):
        pick = next(each for each in rewrite.picks if each.commit == todo[0])
        original = objects.read_commit(clone, pick.commit)
        if made.get(pick.commit) == top:  # The user has run `git commit`.
            if sequencer.without_comments(clone, top) != sequencer.without_comments(
                clone, original
            ):
                edited = replace(pick, message=top.message.text)
                picks = tuple(edited if each is pick else each for each in rewrite.picks)
                rewrite = replace(rewrite, picks=picks)
            del made[pick.commit]
            top = objects.read_commit(clone, top.parents[0])
        paths = trees.paths_between(clone, top.tree, staged)
        if marked := conflict_markers.left_in(clone, staged, paths, top.tree, original.tree):
            raise conflicts.still_unresolved(clone, rewrite, marked)
        rewrite = rewrite.resolving(
            (pick.parent_tree, top.tree, pick.tree or original.tree), staged
        )
        state = state._replace(tree=staged)
        if not context.dry_run:
            sequencer.record_resolution(clone)
    done = rewrite.done | {old: new.oid for old, new in made.items()}
    return replace(rewrite, top=top.oid, todo=tuple(todo), done=done), state


def _todo_of_git(clone: Clone, stored: PausedRewrite) -> tuple[list[str], bool]:
    command = stored.rewrite.command
    position = sequencer.position(clone, command)
    todo = [
        pick
        for short in (position.todo if position else ())
        for oid, pick in stored.stand_ins.items()
        if oid.startswith(short)
    ]
    if position is None or len(todo) != len(position.todo):
        raise RefusedError(
            f"The to-do list of this {command} has steps that stacktool did not put there.",
            f"Finish it with `git {command} --continue`.",
        )
    return todo, position.is_stopped


def _made_by_git(clone: Clone, rewrite: Rewrite, head: str) -> dict[str, Commit]:
    """The commits made since the pause, by their picks. They are matched by title, in order."""
    oids: Sequence[str] = list(history.walk(clone, [head], [rewrite.top or rewrite.onto]).parents)
    waiting = list(objects.read_commits(clone, rewrite.todo or ()).values())
    made = {}
    for commit in objects.read_commits(clone, reversed(oids)).values():
        titles = [each.message.title for each in waiting]
        if commit.message.title in titles:
            place = titles.index(commit.message.title)
            made[waiting[place].oid], waiting = commit, waiting[place + 1 :]
    return made
