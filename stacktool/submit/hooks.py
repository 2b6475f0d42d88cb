"""The user's hooks, which run once for a whole submit."""

from collections.abc import Sequence
from pathlib import Path

from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import diffs, hooks
from stacktool.git.clone import Clone, head_moved
from stacktool.git.diffs import TreePair
from stacktool.git.transport import RefUpdate
from stacktool.git.untrusted import tracked_hooks_folder
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import is_same_user
from stacktool.model.words import listed
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.submit.selection import Selection


def run_hooks(context: Context, selection: Selection, planned: Sequence[Step]) -> None:
    """pre-push is also told of the `orig` branches that this submit will push later."""
    clone, remote, relay = context.clone, context.remote, context.progress.relay
    stack, updates = selection.stack.local, pushed_by(planned)
    branches = {update.branch for update in updates}
    updates += [update for update in orig_updates(selection) if update.branch not in branches]
    pulls = [(change.pull, change.trees) for change in selection.stack.changes if change.pull]
    check_hooks_are_not_from_others(clone, selection.stack.repository.viewer, pulls)
    trunk = f"{remote.name}/{stack.trunk.name}"
    has_run = hooks.run_hook(clone, "pre-ghstack", [trunk, stack.head.oid], relay)
    if updates:
        has_run |= hooks.run_pre_push(clone, remote, updates, relay)
    if has_run and clone.head() != stack.head:
        raise head_moved(stack.head)


def check_hooks_are_not_from_others(
    clone: Clone, viewer: str, pulls: Sequence[tuple[PullRequest, TreePair]]
) -> None:
    """For checked-out PRs and their diffs. A hook runs with the user's token and files."""
    if (folder := tracked_hooks_folder(clone)) is None:
        return
    # husky keeps its hooks beside the folder `_` that git is pointed at.
    folder = folder.parent if folder.name == "_" else folder
    foreign = {trees: pull for pull, trees in pulls if not is_same_user(pull.author, viewer)}
    for trees, paths in diffs.changed_paths(clone, foreign).items():
        if changed := [path for path in paths if Path(path).is_relative_to(folder)]:
            pull = foreign[trees]
            raise RefusedError(
                f"#{pull.number} by {pull.author} changes {listed(changed)}, where your git "
                "hooks are, so submitting would run its code as you.",
                "Skip the hooks with --no-verify.",
            )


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
