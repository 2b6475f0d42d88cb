"""Merging a rewrite's picks onto its base, in memory, as far as the first conflict."""

from stacktool.git import objects
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.rewrite.engine import Rebuilder
from stacktool.rewrite.picks import Pick, PickConflict, Rewrite, VersionUpdate


class _ConflictError(Exception):
    def __init__(self, conflict: PickConflict) -> None:
        self.conflict = conflict


class Replay:
    """The remaining picks of a rewrite, merged as far as the first unresolved conflict."""

    def __init__(self, clone: Clone, merger: Merger, rewrite: Rewrite) -> None:
        self._clone = clone
        self._merger = merger
        self._rewrite = rewrite
        picks, base = rewrite.remaining, rewrite.top or rewrite.onto
        named = (oid for p in picks for oid in (p.commit, p.authored_like, p.twin) if oid)
        self.commits = objects.read_commits(clone, [base, *named])
        self._base = self.commits[base]
        self._trees: list[tuple[Pick, str]] = []
        self.conflict: PickConflict | None = None
        self.blocked: list[Pick] = []  # the pick in conflict, and those after it
        self.tree = self._base.tree  # of the last pick that merged
        for place, pick in enumerate(picks):
            try:
                self._add(pick)
            except _ConflictError as error:
                self.conflict, self.blocked = error.conflict, picks[place:]
                break

    def build(self, *, dry_run: bool) -> Rebuilder:
        """Make the commits. That comes after all the merges, so that nothing is signed in vain."""
        built = Rebuilder(self._clone, self._base, dry_run=dry_run)
        for pick, tree in self._trees:
            old, twin = self.commits[pick.commit], self.commits.get(pick.twin or "")
            if twin and (twin.tree, twin.parents) == (tree, (built.top.oid,)):
                built.reuse(old, twin)
            else:
                built.add(old, tree, self._draft_of(pick))
        built.finish()
        return built

    def trees_of(self, pick: Pick) -> TreePair:
        return pick.parent_tree, pick.tree or self.commits[pick.commit].tree

    def _draft_of(self, pick: Pick) -> Commit:
        draft = self.commits[pick.authored_like or pick.commit]
        return draft if pick.message is None else draft.with_message(Message(pick.message))

    def _add(self, pick: Pick) -> None:
        below, tree = before, after = self.trees_of(pick)
        onto = self.tree
        if not pick.updates:
            tree = self._replayed(below, tree, onto)
        for update in pick.updates:
            below, tree = onto, self._updated(below, tree, update, onto)
        is_emptied = tree == onto and before != after
        if not (is_emptied and self._rewrite.drops_emptied):
            self._trees.append((pick, tree))
            self.tree = tree

    def _replayed(self, below: str, tree: str, onto: str) -> str:
        # Which side is "ours" shows in the markers. In git's rebase it is what is built on.
        if self._rewrite.pauses_in_git:
            return self._merge(below, onto, tree)
        return self._merge(below, tree, onto)

    def _updated(self, below: str, tree: str, update: VersionUpdate, onto: str) -> str:
        """Our version of a change and theirs as one, on a new parent."""
        old_base, old, new_base, new = update
        if old_base != new_base:
            # They rebased. Starting from their version keeps any conflict that they resolved.
            unedited = self._merger.replay(old_base, old, below)
            if not unedited.conflicts:
                return self._merge(unedited.tree, tree, self._merge(new_base, onto, new))
        ours = self._merge(below, tree, onto)
        rebased = self._merger.replay(old_base, old, new_base)
        if not rebased.conflicts:
            return self._merge(rebased.tree, ours, new)
        return self._merge(onto, ours, self._merge(new_base, onto, new))

    def _merge(self, base: str, ours: str, theirs: str) -> str:
        if resolved := self._rewrite.resolution_of((base, ours, theirs)):
            return resolved
        merged = self._merger.replay(base, theirs, ours)
        if merged.conflicts:
            raise _ConflictError(PickConflict((base, ours, theirs), merged.tree, merged.conflicts))
        return merged.tree
