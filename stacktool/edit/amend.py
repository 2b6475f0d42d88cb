"""`amend`: fold the staged changes into any commit of the stack, or reword it. Offline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import read_offline
from stacktool.changes.summary import Report
from stacktool.changes.targets import pick_changes
from stacktool.context import Context
from stacktool.edit.amend_message import MessageRequest, new_message
from stacktool.edit.commit_hooks import run_post_rewrite, run_pre_commit
from stacktool.edit.stacks import amend_rows, tracking_lines
from stacktool.errors import ConflictError, UsageError
from stacktool.git import diffs, index
from stacktool.git.merging import Merger
from stacktool.git.trees import paths_between
from stacktool.model.words import counted, listed
from stacktool.rewrite.engine import Rebuilder
from stacktool.rewrite.move_branch import move_ref
from stacktool.rewrite.pause import editing


@dataclass(frozen=True)
class AmendOptions:
    """What the user asks of `amend`."""

    target: str
    message: str | None = None
    edit: bool | None = None  # None: only if there is nothing else to do
    has_terminal: bool = False
    message_only: bool = False
    verify: bool = True
    base: str | None = None


def amend(context: Context, options: AmendOptions) -> Report:
    clone = context.clone
    with editing(context, "amend"):
        stack = read_offline(context, options.base)
        changes = identify_offline(context, stack)
        (target,) = pick_changes(context, changes, [options.target])
        place, top = changes.index(target), changes[-1].commit.tree
        staged = top if options.message_only else index.staged_tree(clone)
        is_edited = _needs_editor(options, has_staged=staged != top)
        if options.verify and not options.message_only:
            run_pre_commit(context)
            staged = index.staged_tree(clone)
        with Merger(clone, stack.trunk.tip) as merger:
            new_trees = _folded(context, merger, changes[place:], staged)
        paths = sorted(paths_between(clone, top, staged)) if staged != top else []
        request = MessageRequest(options.message, is_edited, options.verify)
        message = new_message(context, target, request, paths)

        assert stack.fork_point is not None
        built = Rebuilder(clone, (stack.fork_point, *stack.commits)[place], dry_run=context.dry_run)
        reworded = None
        if message != target.message:
            reworded = target.commit.with_message(message.with_trailers(tracking_lines(target)))
        for change, tree in zip(changes[place:], new_trees, strict=True):
            built.add(change.commit, tree, reworded if change is target else None)
        built.finish()
        move_ref(context, "amend", stack.head, built.successors)
    run_post_rewrite(context, "amend", built.new_ids)

    parts = [counted(len(paths), "file")] if paths else []
    parts += ["message"] if reworded or (context.dry_run and is_edited) else []
    amended = {target.commit.oid: listed(parts)} if parts else {}
    return Report(amend_rows(context, changes, built.successors, amended))


def _needs_editor(options: AmendOptions, *, has_staged: bool) -> bool:
    if options.edit is not None:
        return options.edit
    if has_staged or options.message is not None:
        return False
    if not options.has_terminal:
        raise UsageError(
            "Nothing is staged, and there is no new message.",
            "Stage changes with `git add`, or reword the commit with -m TEXT or --edit.",
        )
    return True


def _folded(context: Context, merger: Merger, changes: Sequence[Change], staged: str) -> list[str]:
    """The new trees of the first change and those above it. The last is the staged one."""
    top = changes[-1].commit.tree
    new_trees: list[str] = []
    for change in changes:
        if new_trees:
            merged = merger.replay(*change.trees, new_trees[-1])
        else:
            merged = merger.replay(top, staged, change.commit.tree)
        if merged.conflicts:
            raise _belongs_higher(context, changes, merged.conflicts)
        new_trees.append(merged.tree)
    if new_trees[-1] != staged:
        raise _belongs_higher(context, changes, paths_between(context.clone, new_trees[-1], staged))
    return new_trees


def _belongs_higher(
    context: Context, changes: Sequence[Change], paths: Collection[str]
) -> ConflictError:
    target, *above = changes
    touched = diffs.changed_paths(context.clone, {change.trees for change in above})
    rivals = [c for c in above if not set(paths).isdisjoint(touched[c.trees])] or above
    error = ConflictError(
        f"The staged changes to {listed(sorted(paths))} cannot go into {target.name}: they depend "
        f"on {listed((change.name for change in rivals), joint='or')}. Nothing was changed.",
        "`stacktool absorb` finds each hunk its commit. To resolve the conflict yourself, run "
        f"`git commit --fixup {target.commit.short}` and then "
        f"`git rebase -i --autosquash {target.commit.short}^`.",
    )
    error.more_json = {"conflicts": sorted(paths)}
    return error
