"""`rebase`: replay the stack on the trunk in memory, without what has landed. It needs no token."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.landed_content import Landings
from stacktool.changes.local_stack import StackReader
from stacktool.changes.summary import Report
from stacktool.context import Context
from stacktool.edit.rebase_onto import Destination, find_destination
from stacktool.errors import ConflictError
from stacktool.git import checkout, rebasing, worktrees
from stacktool.git.clone import head_moved
from stacktool.git.merging import Merged, Merger
from stacktool.model.commits.commit import Commit
from stacktool.model.words import listed
from stacktool.rewrite.engine import Rebuilder, account_of
from stacktool.rewrite.move_branch import editing, move_branch
from stacktool.state.journal import Journal, JournalEntry


@dataclass(frozen=True)
class Rebased:
    report: Report
    trunk: str
    onto: str
    commit: str
    is_moved: bool


def rebase(context: Context, onto: str | None, base: str | None, dry_run: bool) -> Rebased:
    clone = context.clone
    with editing(context, "rebase", dry_run):
        to = find_destination(context, onto, base)
        head, changes = to.stack.head, identify_offline(context, to.stack)
        fork = to.stack.fork_point.oid if to.stack.fork_point else head.oid
        if not dry_run:
            clone.remember_refs({context.tracking_ref(b): tip for b, tip in to.fetched.items()})
        context.progress.working("Replaying the stack")
        built = Rebuilder(clone, to.commit, dry_run=dry_run)
        deeds: dict[str, tuple[str, str | None]] = {}
        with Merger(clone, to.trunk.tip) as merger:
            landings = Landings(clone, merger, changes, fork, to.commit)
            for place, change in enumerate(changes):
                merged = landings.replay(change, built.top.tree)
                if merged is None:
                    deeds[change.commit.oid] = "dropped", _why_dropped(change, landings, to)
                elif not merged.conflicts:
                    built.add(change.commit, merged.tree)
                else:
                    above = [c for c in changes[place + 1 :] if c.commit.oid not in landings.landed]
                    _hand_over(context, to, built.finish(), [change, *above], merged, dry_run)
                    return _finished_by_git(context, to)
        top = built.finish()
        if dry_run:
            checkout.switch_tree(clone, head.oid, top.tree, rehearsal=True)
        elif top.oid != head.oid:
            move_branch(context, head, top.oid, "rebase", with_files=True)

    acted = account_of(
        context, changes, built.successors, deeds, dry_run=dry_run, otherwise="rebased"
    )
    notes = [*to.notes, *_about_kept(changes, built, landings)]
    if changes and top.oid != head.oid and not dry_run:
        notes += _about_other_branches(context, changes, built)
    report = Report(acted, tuple(notes))
    return Rebased(report, to.trunk.name, to.name, to.commit.oid, top.oid != head.oid)


def _why_dropped(change: Change, landings: Landings, to: Destination) -> str:
    landed = landings.landed.get(change.commit.oid)
    return f"landed as {landed.short}" if landed else f"already in {to.name}"


def _hand_over(
    context: Context,
    to: Destination,
    top: Commit,
    rest: Sequence[Change],
    merged: Merged,
    dry_run: bool,
) -> None:
    """Returns only if git, with the user's merge drivers, met no conflict after all."""
    clone, head = context.clone, to.stack.head
    problem = f"{rest[0].commit.label} conflicts with {to.name} in {listed(merged.conflicts)}."
    if dry_run:
        hint = "Without --dry-run, `git rebase` takes over there."
    elif dirty := sorted(checkout.uncommitted_paths(clone, head.oid)):
        problem += f" Nothing was changed, since you have uncommitted work in {listed(dirty)}."
        hint = "Commit it, or put it aside with `git stash`, then run the same command again."
    else:
        # git passes through each of these, and would overwrite an ignored file on the way.
        for tree in dict.fromkeys([top.tree, merged.tree, *(c.commit.tree for c in rest)]):
            checkout.switch_tree(clone, head.oid, tree, rehearsal=True)
        if clone.head() != head:
            raise head_moved(head)
        Journal(context).record(
            JournalEntry("rebase", int(context.clock.now()), head.ref, head.oid)
        )
        if rebasing.start(clone, top.oid, [change.commit for change in rest]):
            return
        hint = (
            "git has taken over. Settle the conflict, `git add` the files and run "
            "`git rebase --continue`, or go back with `git rebase --abort`."
        )
    error = ConflictError(problem, hint)
    error.more_json = {"conflicts": merged.conflicts, "rebasing": worktrees.is_rebasing(clone)}
    raise error


def _finished_by_git(context: Context, to: Destination) -> Rebased:
    note = "git merged what could not be merged in memory. `stacktool status` shows the stack."
    changes = identify_offline(context, StackReader(context, None).read(to.trunk))
    deeds = {change.commit.oid: ("rebased", None) for change in changes}
    report = Report(account_of(context, changes, {}, deeds, dry_run=False), (*to.notes, note))
    return Rebased(report, to.trunk.name, to.name, to.commit.oid, True)


def _about_kept(changes: Sequence[Change], built: Rebuilder, landings: Landings) -> Iterator[str]:
    for change in changes:
        oid = change.commit.oid
        if oid not in built.successors:
            continue
        way = f" For a new PR, run `stacktool unlink {change.number}`." if change.number else ""
        if revert := landings.reverted.get(oid):
            yield f"{change.name} has landed, but {revert.short} reverted it, so it is kept.{way}"
        elif oid in landings.amended:
            yield f"{change.name} has landed. What you changed since is kept.{way}"


def _about_other_branches(
    context: Context, changes: Sequence[Change], built: Rebuilder
) -> Iterator[str]:
    old = (c.commit for c in changes if built.successors.get(c.commit.oid) != c.commit)
    if lowest := next(old, None):
        left = worktrees.branches_holding(context.clone, lowest.oid)
        if names := [f"{name} (in {path})" if path else name for name, path in left.items()]:
            yield f"Only this branch was moved. The old commits are still on {listed(names)}."
