"""Putting back what a change's reverts took out, and taking out their guards."""

from stacktool.git import hunks, objects, trees
from stacktool.git.clone import Clone
from stacktool.git.merging import Merged, Merger
from stacktool.model.revert_note import Guards, RevertNote
from stacktool.revert import guards as engine
from stacktool.revert.guarding import guard_for
from stacktool.revert.subject import Subject


def restore(clone: Clone, merger: Merger, subject: Subject, onto: str) -> Merged:
    def redo_change(tree: str) -> Merged:
        return merger.replay(subject.parent_tree, subject.commit.tree, tree)

    tree, conflicts = onto, dict[str, None]()
    for revert in reversed(subject.reverts):
        # Reversing a commit that reverted several changes would bring them all back.
        merged = (
            redo_change(tree) if revert.is_shared else _reverse(clone, merger, revert.commit, tree)
        )
        tree, conflicts = merged.tree, conflicts | dict.fromkeys(merged.conflicts)
    if conflicts and not any(revert.has_guards for revert in subject.reverts):
        redone = redo_change(onto)
        if not redone.conflicts:
            return redone
    return Merged(tree, tuple(conflicts))


def _reverse(clone: Clone, merger: Merger, oid: str, onto: str) -> Merged:
    revert = objects.read_commits(clone, [oid])[oid]
    before = objects.read_commits(clone, revert.parents[:1])[revert.parents[0]].tree
    merged = merger.replay(revert.tree, before, onto)
    note = RevertNote.of(revert.message)
    if not (merged.conflicts and note and note.scope and note.scope.guards):
        return merged
    return _with_guards_removed(clone, note.scope.guards, merged, (onto, before, revert.tree))


def _with_guards_removed(
    clone: Clone, guards: Guards, merged: Merged, versions: tuple[str, str, str]
) -> Merged:
    """An edit in or beside a guard is a conflict to git, but the guard can still be told apart."""
    today, before, as_guarded = versions
    earlier = {new: old for old, new in hunks.renames(clone, as_guarded, today).items()}
    contents = {}
    for path, file in trees.files_in(clone, today, merged.conflicts).items():
        then = earlier.get(path, path)
        names = [file.oid, f"{before}:{then}", f"{as_guarded}:{then}"]
        now, plain, guarded = objects.read_blobs(clone, names)
        if now is None or plain is None or guarded is None:
            continue
        guard = guard_for(guards, then, plain)
        if guard and (content := engine.remove_guard(now, plain, guarded, guard)) is not None:
            contents[path] = file.mode, content
    tree = trees.with_files(clone, merged.tree, trees.stored(clone, contents))
    return Merged(tree, tuple(path for path in merged.conflicts if path not in contents))
