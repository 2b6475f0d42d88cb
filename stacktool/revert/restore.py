"""Putting back what a change's reverts took out, and taking out their guards."""

from typing import NamedTuple

from stacktool.git import hunks, objects, trees
from stacktool.git.clone import Clone
from stacktool.git.merging import Merged, Merger
from stacktool.model.reverts.history import InForce
from stacktool.model.reverts.note import Guards, RevertNote
from stacktool.revert import guards as engine
from stacktool.revert.guard_hunks import guard_for
from stacktool.revert.landed_change import LandedChange


class RevertDiff(NamedTuple):
    """The trees before and after a revert, and the guards that it added."""

    before: str
    after: str
    guards: Guards | None


def restore(clone: Clone, merger: Merger, original: LandedChange, onto: str) -> Merged:
    def redo_change(tree: str) -> Merged:
        return merger.replay(original.parent_tree, original.commit.tree, tree)

    tree, conflicts = onto, dict[str, None]()
    for revert in reversed(original.reverts):
        own = own_part(clone, merger, revert)
        merged = _reverse(clone, merger, own, tree) if own else redo_change(tree)
        tree, conflicts = merged.tree, conflicts | dict.fromkeys(merged.conflicts)
    if conflicts and not any(revert.has_guards for revert in original.reverts):
        redone = redo_change(onto)
        if not redone.conflicts:
            return redone
    return Merged(tree, tuple(conflicts))


def own_part(clone: Clone, merger: Merger, revert: InForce) -> RevertDiff | None:
    """What the revert did to this change alone. None if that cannot be told from the rest."""
    before, after, _ = whole_of(clone, revert.commit)
    message = objects.read_commit(clone, revert.commit).message
    notes = RevertNote.all_in(message.text)
    if revert.is_shared:
        # Our squash names the target first, and then its dependents from the oldest on.
        if not (notes[1:] and notes[0].commit == revert.of):
            return None
        if any(not note.scope or note.scope.left for note in notes[1:]):
            return None
        if len(objects.present(clone, [note.commit for note in notes])) < len(notes):
            return None
        for note in notes[:0:-1]:
            later = whole_of(clone, note.commit)
            before, conflicts = merger.replay(later.after, later.before, before)
            if conflicts:
                return None
    scope = notes[0 if revert.is_shared else -1].scope if notes else None
    return RevertDiff(before, after, scope.guards if scope else None)


def whole_of(clone: Clone, oid: str) -> RevertDiff:
    commit = objects.read_commit(clone, oid)
    parents = objects.read_commits(clone, commit.parents[:1]).values()
    before = next((parent.tree for parent in parents), None) or trees.empty_tree(clone)
    return RevertDiff(before, commit.tree, None)


def _reverse(clone: Clone, merger: Merger, part: RevertDiff, onto: str) -> Merged:
    merged = merger.replay(part.after, part.before, onto)
    if not (merged.conflicts and part.guards):
        return merged
    return _with_guards_removed(clone, part.guards, merged, (onto, part.before, part.after))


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
