"""The user's hooks, which run once for a whole submit."""

from collections.abc import Sequence

from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.git import hooks
from stacktool.git.clone import head_moved
from stacktool.git.transport import RefUpdate
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.submit.selection import Selection


def run_hooks(context: Context, selection: Selection, planned: Sequence[Step]) -> None:
    """pre-push is also told of the `orig` branches that this submit will push later."""
    clone, remote, relay = context.clone, context.remote, context.progress.relay
    stack, updates = selection.stack.local, pushed_by(planned)
    branches = {update.branch for update in updates}
    updates += [update for update in orig_updates(selection) if update.branch not in branches]
    trunk = f"{remote.name}/{stack.trunk.name}"
    has_run = hooks.run_hook(clone, "pre-ghstack", [trunk, stack.head.oid], relay)
    if updates:
        has_run |= hooks.run_pre_push(clone, remote, updates, relay)
    if has_run and clone.head() != stack.head:
        raise head_moved(stack.head)


def pushed_by(planned: Sequence[Step]) -> list[RefUpdate]:
    updates: list[RefUpdate] = []
    for step in planned:
        if isinstance(step, steps.Push):
            updates += step.updates
        elif isinstance(step, steps.EditPulls):
            updates += pushed_by(step.beside)
    return updates


def orig_updates(selection: Selection) -> list[RefUpdate]:
    return list(filter(None, map(_orig_update, selection.to_update)))


def _orig_update(change: Change) -> RefUpdate | None:
    branches = change.branches
    if branches is None or (branches.orig and branches.orig.oid == change.commit.oid):
        return None
    return RefUpdate(
        branches.slot.orig, branches.orig.oid if branches.orig else None, change.commit.oid
    )
