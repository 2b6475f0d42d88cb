"""Showing a rewrite's conflict in the working tree, and reading the user's resolution.

The branch stays where it is. Only the files in conflict are written, as they are in the commit
being merged. `git_conflicts` does the same job for the commands that pause inside git.
"""

from dataclasses import asdict, replace
from typing import NamedTuple

from stacktool.context import Context
from stacktool.errors import ConflictError
from stacktool.git import checkout, conflict_markers, index, trees, worktrees
from stacktool.git.clone import Clone, Head
from stacktool.model.words import listed
from stacktool.rewrite.move_branch import apply_move
from stacktool.rewrite.picks import PausedRewrite, Rewrite
from stacktool.rewrite.replay import Replay
from stacktool.state.paused import Move, Paused


class WorkingState(NamedTuple):
    """Where HEAD and the files are as a rewrite starts or goes on."""

    head: Head
    tree: str
    resolved: tuple[str, ...] = ()  # files whose edits the rewrite has taken in
    in_git: bool = False

    def move(self, rewrite: Rewrite, new: Head, tree: str) -> Move:
        return Move(
            rewrite.command,
            self.head,
            new,
            (self.tree, tree),
            self.resolved,
            branch_tip=rewrite.head.oid,
            ends_git=self.in_git,
        )


def pause(context: Context, rewrite: Rewrite, replay: Replay, state: WorkingState) -> ConflictError:
    """Write the conflict out, and return the error that tells of it."""
    assert replay.conflict
    clone, head, paths = context.clone, rewrite.head, replay.conflict.paths
    dirty = checkout.uncommitted_paths(clone, head.oid) & {*paths} - {*state.resolved}
    check_can_pause(context, rewrite, replay, dirty)
    marked = conflict_markers.relabelled(clone, replay.conflict.tree, paths, "yours", "theirs")
    conflict, files = replace(replay.conflict, tree=marked), trees.files_in(clone, marked, paths)
    shown = trees.with_files(clone, head.oid, {path: files.get(path) for path in paths})
    move = replace(state.move(rewrite, head, shown), unmerged=paths, sides=conflict.sides)
    details = asdict(PausedRewrite(rewrite, conflict))
    apply_move(context, move, Paused(rewrite.command, head, head.oid, paths, details=details))
    return conflict_error(clone, rewrite, describe(rewrite, replay), paths)


def read_resolution(clone: Clone, stored: PausedRewrite) -> tuple[Rewrite, WorkingState]:
    rewrite, conflict, head = stored.rewrite, stored.conflict, stored.rewrite.head
    if conflict is None:
        return rewrite, WorkingState(head, head.oid)
    files = checkout.files_on_disk(clone, conflict.paths)
    if rewrite.resolution_of(conflict.sides) is None:
        resolved = trees.with_files(clone, conflict.tree, files)
        marked = conflict_markers.left_in(clone, resolved, conflict.paths, *conflict.sides[1:])
        # A deletion or a binary file has no markers, so there `git add` must say it is resolved.
        written = trees.files_in(clone, conflict.tree, files)
        untouched = [
            p for p in index.unmerged_paths(clone) if p in written and files[p] == written[p]
        ]
        if unresolved := sorted({*marked, *untouched}):
            raise still_unresolved(clone, rewrite, unresolved)
        rewrite = rewrite.resolving(conflict.sides, resolved)
    return rewrite, WorkingState(head, trees.with_files(clone, head.oid, files), conflict.paths)


def check_can_pause(context: Context, rewrite: Rewrite, replay: Replay, dirty: set[str]) -> None:
    """Raise the conflict without writing it out, in a dry run or over uncommitted work."""
    assert replay.conflict
    problem = describe(rewrite, replay)
    if context.dry_run:
        hint = "Without --dry-run, the conflict is written out for you to resolve."
    elif dirty:
        problem += f" You have uncommitted work in {listed(sorted(dirty))}, so nothing was changed."
        hint = "Put it aside with `git stash`, then run the same command again."
        if rewrite.resolutions:  # A plain stash would take the resolved files too.
            hint = (
                "Put it aside with `git stash push -- FILE`, or discard it with "
                "`git restore FILE`. Then run the same command again."
            )
    else:
        return
    raise conflict_error(context.clone, rewrite, problem, replay.conflict.paths, hint)


def describe(rewrite: Rewrite, replay: Replay) -> str:
    assert replay.conflict
    pick = replay.blocked[0]
    name = f"#{pick.summary.pr}" if pick.summary.pr else replay.commits[pick.commit].label
    one, other = (name, rewrite.onto_name) if rewrite.onto_name else ("What was pulled", name)
    return f"{one} conflicts with {other} in {listed(replay.conflict.paths, 20)}."


def still_unresolved(clone: Clone, rewrite: Rewrite, paths: list[str]) -> ConflictError:
    problem = f"There is still a conflict in {listed(paths, 20)}."
    return conflict_error(clone, rewrite, problem, tuple(paths))


def conflict_error(
    clone: Clone, rewrite: Rewrite, problem: str, paths: tuple[str, ...], hint: str | None = None
) -> ConflictError:
    command = f"stacktool {rewrite.command}"
    ways = [
        f"Resolve the conflict, `git add` the files and run `{command} --continue`. "
        f"Or give up with `{command} --abort`.",
        rewrite.conflict_hint,
    ]
    error = ConflictError(problem, hint or "\n".join(filter(None, ways)))
    error.more_json = {"conflicts": paths}
    if rewrite.command == "rebase":
        error.more_json["rebasing"] = worktrees.git_in_progress(clone) == "rebase"
    return error
