"""Starting a pull, continuing it after a conflict, and giving it up."""

from dataclasses import replace

from stacktool.errors import RefusedError, UsageError
from stacktool.git import checkout
from stacktool.git.clone import Head
from stacktool.git.merging import Merger
from stacktool.model.words import listed
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.lock import clone_lock
from stacktool.repo.paused import PULL_FILE
from stacktool.repo.snapshot import Scope, look
from stacktool.repo.state_files import refuse_if_damaged
from stacktool.repo.targets import pick_changes
from stacktool.stack.editing.moving import editing, move_branch, waits_for_edits
from stacktool.stack.editing.pull.folding import Folding, Stuck
from stacktool.stack.editing.pull.planning import plan_pull
from stacktool.stack.editing.pull.waiting import Waiting, forget
from stacktool.stack.summary import Acted, Report


def pull(context: Context, target: str | None, base: str | None, dry_run: bool) -> Report:
    with editing(context, "pull", dry_run):
        if Waiting.load(context.clone):
            raise waits_for_edits("pull")
        snapshot = look(context, Journal(context), Scope(base, fresh_trunk=True))
        chosen = pick_changes(context, snapshot.changes, [] if target is None else [target])
        context.progress.working("Merging")
        with Merger(context.clone, snapshot.stack.trunk.tip) as merger:
            plan = plan_pull(context, snapshot, chosen, merger)
            if not dry_run:
                # These keep the fetched commits from the garbage collector.
                tips = {context.tracking_ref(name): oid for name, oid in snapshot.tips.items()}
                context.clone.remember_refs(tips)
            return _carry_out(context, Waiting(plan), merger, dry_run)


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
    with clone_lock(context, "pull", dry_run):
        waiting = _require(context)
        paths = waiting.paths if clone.head().oid == waiting.plan.head else ()
        if not dry_run:
            if paths:
                waiting.put_files_back(clone)
            forget(clone)
    files = f" That puts back {listed(paths)}." if paths else ""
    return Report((), (f"The pull is given up.{files}",))


def _require(context: Context) -> Waiting:
    if (waiting := Waiting.load(context.clone)) is None:
        refuse_if_damaged(context.clone.git_dir / PULL_FILE)
        raise UsageError("No pull is waiting for edits.", "Start one with `stacktool pull`.")
    return waiting


def _carry_out(context: Context, waiting: Waiting, merger: Merger, dry_run: bool) -> Report:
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
        acted.append(Acted(summary, layer.action or action, layer.reason))
    notes = list(plan.notes)
    if is_moved and not dry_run:
        notes.append("Run `stacktool submit` to update the PRs.")
    elif not is_moved and not notes:
        notes.append("There is nothing to pull.")
    return Report(tuple(acted), tuple(notes))
