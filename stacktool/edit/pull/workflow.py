"""Starting a pull, continuing it after a conflict, and giving it up."""

from dataclasses import replace

from stacktool.changes.stack import LoadOptions, look
from stacktool.changes.summary import Report, ReportRow
from stacktool.changes.targets import pick_changes
from stacktool.context import Context
from stacktool.edit.pull.merge import Folding, Stuck
from stacktool.edit.pull.paused import PausedPull, forget
from stacktool.edit.pull.planning import plan_pull
from stacktool.errors import RefusedError, UsageError
from stacktool.git import checkout
from stacktool.git.clone import Head
from stacktool.git.merging import Merger
from stacktool.model.words import listed
from stacktool.rewrite.move_branch import editing, move_branch, waits_for_edits
from stacktool.state.files import refuse_if_damaged
from stacktool.state.journal import Journal
from stacktool.state.lock import clone_lock
from stacktool.state.paused import PULL_FILE


def pull(context: Context, target: str | None, base: str | None, dry_run: bool) -> Report:
    with editing(context, "pull", dry_run):
        if PausedPull.load(context.clone):
            raise waits_for_edits("pull")
        snapshot = look(context, Journal(context), LoadOptions(base, fresh_trunk=True))
        chosen = pick_changes(context, snapshot.changes, [] if target is None else [target])
        context.progress.working("Merging")
        with Merger(context.clone, snapshot.stack.trunk.tip) as merger:
            plan = plan_pull(context, snapshot, chosen, merger)
            if not dry_run:
                # These keep the fetched commits from the garbage collector.
                tips = {context.tracking_ref(name): oid for name, oid in snapshot.tips.items()}
                context.clone.remember_refs(tips)
            return _carry_out(context, PausedPull(plan), merger, dry_run)


def resume(context: Context, dry_run: bool) -> Report:
    """It needs no network: what was fetched at the start is what gets folded in."""
    clone = context.clone
    with editing(context, "pull", dry_run) as finished:
        if finished and finished.command == "pull":
            return Report(())
        plan = (waiting := _require(context)).plan
        if clone.head() != (plan.head, plan.ref):
            raise RefusedError(
                "HEAD has moved since this pull began.",
                f"Go back with `git reset --soft {plan.head[:10]}` if you committed the files "
                "in conflict, or forget the pull with `stacktool pull --abort`.",
            )
        with Merger(clone, plan.trunk) as merger:
            return _carry_out(
                context, waiting.take_settlement(clone, dry_run=dry_run), merger, dry_run
            )


def abort(context: Context, dry_run: bool) -> Report:
    clone = context.clone
    with clone_lock(context, "pull", dry_run, while_paused=True):
        waiting = _require(context)
        paths = waiting.paths if clone.head().oid == waiting.plan.head else ()
        if not dry_run:
            if paths:
                waiting.put_files_back(clone)
            forget(clone)
    files = f" That puts back {listed(paths)}." if paths else ""
    return Report((), (f"The pull is given up.{files}",))


def _require(context: Context) -> PausedPull:
    if (waiting := PausedPull.load(context.clone)) is None:
        refuse_if_damaged(context.clone.git_dir / PULL_FILE)
        raise UsageError("No pull is waiting for edits.", "Start one with `stacktool pull`.")
    return waiting


def _carry_out(context: Context, waiting: PausedPull, merger: Merger, dry_run: bool) -> Report:
    clone, plan = context.clone, waiting.plan
    try:
        built = Folding(merger, waiting.settled).build(clone, plan, dry_run=dry_run)
    except Stuck as stuck:
        raise waiting.show(clone, stuck, dry_run=dry_run) from None
    top = built.finish()
    is_moved = top.oid != plan.head
    if not dry_run:
        if is_moved:
            move_branch(context, Head(plan.head, plan.ref), top.oid, "pull", with_files=True)
        forget(clone)
    elif not waiting.paths:
        checkout.switch_tree(clone, plan.head, top.tree, rehearsal=True)

    acted = []
    for layer in plan.layers:
        summary, action = layer.summary, "unchanged"
        if (new := built.successors.get(layer.commit)) and new.oid != layer.commit:
            oid = layer.commit if dry_run else new.oid
            summary, action = replace(summary, commit=oid, title=new.message.title), "restacked"
        acted.append(ReportRow(summary, layer.action or action, layer.reason))
    notes = list(plan.notes)
    if is_moved and not dry_run:
        notes.append("Run `stacktool submit` to update the PRs.")
    elif not is_moved and not notes:
        notes.append("There is nothing to pull.")
    return Report(tuple(acted), tuple(notes))
