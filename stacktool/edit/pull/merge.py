"""Carrying a pull's plan out in memory, as far as the first conflict that is not settled yet."""

from collections.abc import Mapping

from stacktool.edit.pull.plan import PlannedCommit, PullPlan, Update
from stacktool.git import objects
from stacktool.git.clone import Clone
from stacktool.git.merging import Merged, Merger
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message
from stacktool.rewrite.engine import Rebuilder


class Stuck(Exception):
    def __init__(self, layer: PlannedCommit, sides: tuple[str, str, str], merged: Merged) -> None:
        self.layer = layer
        self.sides = sides  # base, ours and theirs
        self.merged = merged


class Folding:
    def __init__(self, merger: Merger, settled: Mapping[str, str]) -> None:
        """`settled` has the trees that the author made of conflicts, by their three sides."""
        self._merger = merger
        self._settled = settled

    def build(self, clone: Clone, plan: PullPlan, *, dry_run: bool) -> Rebuilder:
        named = (oid for n in plan.layers for oid in (n.commit, n.authored_like, n.twin) if oid)
        commits = objects.read_commits(clone, [plan.base, *named])
        kept = [layer for layer in plan.layers if layer.action != "dropped"]
        # All the merges come first, so that nothing is signed in vain.
        new_trees = [commits[plan.base].tree]
        for layer in kept:
            new_trees.append(self._tree_of(layer, commits[layer.commit], new_trees[-1]))
        built = Rebuilder(clone, commits[plan.base], dry_run=dry_run)
        for layer, tree in zip(kept, new_trees[1:], strict=True):
            twin, draft = commits.get(layer.twin or ""), None
            if twin and (twin.tree, twin.parents) == (tree, (built.top.oid,)):
                built.top = built.successors[layer.commit] = twin
                continue
            if layer.message is not None:
                draft = commits[layer.authored_like or layer.commit]
                draft = draft.with_message(Message(layer.message))
            built.add(commits[layer.commit], tree, draft)
        return built

    def _tree_of(self, layer: PlannedCommit, commit: Commit, onto: str) -> str:
        if not layer.updates:
            return self._merge(layer, layer.parent_tree, commit.tree, onto)
        below, tree = layer.parent_tree, commit.tree
        for update in layer.updates:
            below, tree = onto, self._updated(layer, below, tree, update, onto)
        return tree

    def _updated(
        self, layer: PlannedCommit, below: str, tree: str, update: Update, onto: str
    ) -> str:
        """Our version of a change and theirs as one, on a new parent."""
        old_base, old, new_base, new = update
        if old_base != new_base:
            # They rebased. Starting from their version keeps any conflict that they settled.
            unedited = self._merger.replay(old_base, old, below)
            if not unedited.conflicts:
                theirs = self._merge(layer, new_base, onto, new)
                return self._merge(layer, unedited.tree, tree, theirs)
        ours = self._merge(layer, below, tree, onto)
        rebased = self._merger.replay(old_base, old, new_base)
        if not rebased.conflicts:
            return self._merge(layer, rebased.tree, ours, new)
        return self._merge(layer, onto, ours, self._merge(layer, new_base, onto, new))

    def _merge(self, layer: PlannedCommit, base: str, ours: str, theirs: str) -> str:
        if settled := self._settled.get(f"{base} {ours} {theirs}"):
            return settled
        merged = self._merger.replay(base, theirs, ours)
        if merged.conflicts:
            raise Stuck(layer, (base, ours, theirs), merged)
        return merged.tree
