"""`rebase`: replay the stack on the trunk in memory, without what has landed. It needs no token."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from stacktool.changes.change import Change
from stacktool.changes.forced_off import remember_kept
from stacktool.changes.identity import identify_offline
from stacktool.changes.landed.find import land_states_of_commits
from stacktool.changes.summary import Report
from stacktool.context import Context
from stacktool.edit.commit_hooks import run_post_rewrite
from stacktool.edit.rebase_onto import Destination, find_destination
from stacktool.edit.stacks import summarize
from stacktool.errors import RefusedError
from stacktool.git import objects, worktrees
from stacktool.git.merging import Merger
from stacktool.git.writer import is_by_user
from stacktool.model.commits.commit import Commit
from stacktool.model.words import listed
from stacktool.rewrite.pause import editing, resuming
from stacktool.rewrite.picks import Pick, Rewrite, without_landed
from stacktool.rewrite.run import Rewritten, continue_rewrite, run_rewrite


@dataclass(frozen=True)
class Rebased:
    """A finished rebase."""

    report: Report
    trunk: str
    onto: str
    commit: str
    is_moved: bool


def rebase(context: Context, onto: str | None, base: str | None, forced_off: str | None) -> Rebased:
    """`forced_off` is "keep" or "drop", for the user's commits that the trunk no longer has."""
    clone = context.clone
    with editing(context, "rebase") as (_, paused):
        if paused:
            done = continue_rewrite(context, paused)
        else:
            to = find_destination(context, onto, base)
            context.progress.working("Replaying the stack")
            with Merger(clone, to.trunk.tip) as merger:
                rewrite = _plan(context, to, forced_off)
                if not context.dry_run:
                    clone.remember_refs({context.tracking_ref(b): t for b, t in to.fetched.items()})
                done = run_rewrite(context, merger, rewrite)
            if not context.dry_run:
                unmoved = (c.oid for c in to.forced_off if done.successors.get(c.oid) == c)
                remember_kept(context, list(unmoved))
    return _conclude(context, done)


def continue_rebase(context: Context) -> Rebased | None:
    """None if all that was left to do was to finish an interrupted checkout."""
    with resuming(context, "rebase") as (_, paused):
        done = continue_rewrite(context, paused) if paused else None
    return _conclude(context, done) if done else None


def _plan(context: Context, to: Destination, forced_off: str | None) -> Rewrite:
    clone, stack = context.clone, to.stack
    own = [c for c in to.forced_off if len(c.parents) == 1 and is_by_user(clone, c)]
    changes = [*_as_changes(context, to, own), *identify_offline(context, stack)]
    fork = stack.fork_point.oid if stack.fork_point else stack.head.oid
    if own and to.forced_off[0].parents:
        fork = to.forced_off[0].parents[0]
    states = land_states_of_commits(
        context, to.trunk, changes, fork, onto=to.commit.oid, branch=stack.head
    )
    picks = [
        without_landed(Pick(c.commit.oid, c.parent_tree, summarize(context, c)), c, state)
        for c, state in zip(changes, states, strict=True)
    ]
    # A force push that only rewrote a commit has left its content on the trunk.
    lost = [commit for commit, pick in zip(own, picks, strict=False) if not pick.is_left_out]
    if lost and forced_off is None:
        raise RefusedError(
            f"A force push removed your work from {to.trunk.name}: {_labels(lost)}. "
            "Nothing was changed.",
            "Run this again with `--forced-off keep` to make that part of the stack, "
            "or with `--forced-off drop` to leave it out.",
        )
    left_out = [c for c in to.forced_off if c not in own or (c in lost and forced_off == "drop")]
    notes = list(to.notes)
    if left_out:
        notes.append(
            f"What was forced off {to.trunk.name} is left out of the stack: {_labels(left_out)}."
        )
    gone = {commit.oid for commit in left_out}
    return Rewrite(
        "rebase",
        stack.head,
        to.trunk,
        to.commit.oid,
        tuple(pick for pick in picks if pick.commit not in gone),
        tuple(notes),
        onto_name=to.name,
        drops_emptied=True,
    )


def _as_changes(context: Context, to: Destination, commits: list[Commit]) -> Iterator[Change]:
    """These need not follow one another, so each is read as a stack of its own."""
    parents = objects.read_commits(context.clone, (commit.parents[0] for commit in commits))
    for commit in commits:
        alone = replace(to.stack, commits=(commit,), fork_point=parents[commit.parents[0]])
        yield from identify_offline(context, alone)


def _labels(commits: list[Commit]) -> str:
    return listed((commit.label for commit in commits), 3)


def _conclude(context: Context, done: Rewritten) -> Rebased:
    rewrite, notes = done.rewrite, done.notes
    if rewrite.todo is not None:  # git would have run it, had git finished the rebase.
        run_post_rewrite(context, "rebase", {old: new.oid for old, new in done.successors.items()})
    if done.is_moved and not context.dry_run:
        notes += _about_other_branches(context, done)
    name = rewrite.onto_name or rewrite.trunk.name
    rows = tuple(done.rows("rebased", emptied=("dropped", f"already in {name}")))
    return Rebased(
        Report(rows, tuple(notes)), rewrite.trunk.name, name, rewrite.onto, done.is_moved
    )


def _about_other_branches(context: Context, done: Rewritten) -> Iterator[str]:
    unchanged = {new.oid for new in done.successors.values()}
    replaced = (pick.commit for pick in done.rewrite.picks if pick.commit not in unchanged)
    if lowest := next(replaced, None):
        left = worktrees.branches_holding(context.clone, lowest)
        if names := [f"{name} (in {path})" if path else name for name, path in left.items()]:
            yield f"Only this branch was moved. The old commits are still on {listed(names)}."
