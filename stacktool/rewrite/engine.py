"""Rebuilding commits in memory. Nothing here touches a ref, the index or the working tree."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.git.clone import Clone
from stacktool.git.runner import encode
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.message import Message

# Given a change and whether a commit below it was rewritten: its new message, or None.
Rewording = Callable[[Change, bool], Message | None]


class Rebuilder:
    """Builds a line of commits on a base, bottom first. One that needs no change keeps its id."""

    def __init__(self, target: Clone | CommitWriter, base: Commit, *, dry_run: bool = False):
        if isinstance(target, Clone):
            target = CommitWriter(target, dry_run=dry_run)
        self._writer = target
        self.top = base
        self.successors: dict[str, Commit] = {}  # by the id that each had before

    @property
    def new_ids(self) -> dict[str, str]:
        return {old: new.oid for old, new in self.successors.items()}

    def add(self, old: Commit, tree: str, draft: Commit | None = None) -> Commit:
        """Put the successor of a commit on top. `draft` brings another message or author."""
        new = replace(draft or old, oid=old.oid, tree=tree, parents=(self.top.oid,))
        return self.reuse(old, old if new == old else self._writer.write(new))

    def reuse(self, old: Commit, existing: Commit) -> Commit:
        self.top = self.successors[old.oid] = existing
        return existing

    def create(self, tree: str, message: str, author: str | None = None) -> Commit:
        """Put a new commit on top, by default under the user's name."""
        parents = (self.top.oid,)
        if author is None:
            self.top = self._writer.create(tree, parents, message)
        else:
            self.top = self._writer.write(
                Commit("", tree, parents, encode(author), encode(message))
            )
        return self.top

    def finish(self) -> Commit:
        """Store the commits, and return the top one."""
        self._writer.flush()
        return self.top


def restack(writer: CommitWriter, changes: Sequence[Change], reword: Rewording) -> list[Commit]:
    """Give commits new messages, and keep their trees. Returns the new stack, bottom first."""
    if not changes:
        return []
    bottom = changes[0]
    built = Rebuilder(writer, Commit(bottom.commit.parents[0], bottom.parent_tree, (), b"", b""))
    for change in changes:
        old = change.commit
        message = reword(change, (built.top.oid,) != old.parents)
        built.add(old, old.tree, None if message is None else old.with_message(message))
    return list(built.successors.values())
