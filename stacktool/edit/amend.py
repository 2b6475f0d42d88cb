"""`amend`: fold the staged changes into any commit of the stack, or reword it. Offline."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import read_offline
from stacktool.changes.summary import Report
from stacktool.changes.targets import pick_changes
from stacktool.context import Context
from stacktool.edit.amend_message import AmendMessage, new_words
from stacktool.edit.committing import commit_stack, run_post_commit, run_pre_commit
from stacktool.errors import ConflictError, UsageError
from stacktool.git import diffs, staging
from stacktool.git.merging import Merger
from stacktool.git.trees import paths_between
from stacktool.model.words import counted, listed
from stacktool.rewrite.engine import Rebuilder, account_of, reworded
from stacktool.rewrite.move_branch import editing


@dataclass(frozen=True)
class AmendOptions:
    target: str
    message: str | None = None
    edit: bool | None = None  # None: only if there is nothing else to do
    has_terminal: bool = False
    words_only: bool = False
    verify: bool = True
    base: str | None = None
    dry_run: bool = False


def amend(context: Context, options: AmendOptions) -> Report:
    clone, dry_run = context.clone, options.dry_run
    with editing(context, "amend", dry_run):
        stack = read_offline(context, options.base)
        changes = identify_offline(context, stack)
        (target,) = pick_changes(context, changes, [options.target])
        place, top = changes.index(target), changes[-1].commit.tree
        staged = top if options.words_only else staging.staged_tree(clone)
        is_edited = _needs_editor(options, has_staged=staged != top)
        if options.verify and not (dry_run or options.words_only):
            run_pre_commit(context)
            staged = staging.staged_tree(clone)
        with Merger(clone, stack.trunk.tip) as merger:
            new_trees = _folded(context, merger, changes[place:], staged)
        paths = sorted(paths_between(clone, top, staged)) if staged != top else []
        wording = AmendMessage(options.message, is_edited, options.verify, dry_run)
        words = new_words(context, target, wording, paths)

        assert stack.fork_point is not None
        built = Rebuilder(clone, (stack.fork_point, *stack.commits)[place], dry_run=dry_run)
        for change, tree in zip(changes[place:], new_trees, strict=True):
            built.add(change.commit, tree, reworded(change, words) if change is target else None)
        if not dry_run:
            commit_stack(context, stack.head, built, "amend")
    if not dry_run:
        run_post_commit(context, built)

    parts = [counted(len(paths), "file")] if paths else []
    parts += ["message"] if words != target.message or (dry_run and is_edited) else []
    deeds = {target.commit.oid: ("amended", listed(parts))} if parts else {}
    return Report(account_of(context, changes, built.successors, deeds, dry_run=dry_run))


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
        "`stacktool absorb` finds each hunk its commit. To settle the conflict yourself, run "
        f"`git commit --fixup {target.commit.short}` and then "
        f"`git rebase -i --autosquash {target.commit.short}^`.",
    )
    error.more_json = {"conflicts": sorted(paths)}
    return error
