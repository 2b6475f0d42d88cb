"""Which revision depends on which, as Phabricator has it and as our edits change it."""

from collections.abc import Collection
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


class Edges:
    """By PHID. Parents are read when they are first needed."""

    def __init__(self, phabricator: "Phabricator", phids: Collection[str]) -> None:
        self._phabricator = phabricator
        self._parents = phabricator.parents(phids)

    def parents_of(self, phid: str) -> set[str]:
        self._read({phid})
        return self._parents[phid]

    def has_landed(self, phid: str) -> bool:
        return self._phabricator.has_landed(phid)

    def would_close_cycle(self, child: str, parent: str) -> bool:
        seen, generation = set[str](), {parent}
        while generation and child not in generation:
            self._read(generation)
            seen |= generation
            generation = {older for phid in generation for older in self._parents[phid]} - seen
        return bool(generation)

    def change(self, child: str, removed: Collection[str], added: Collection[str]) -> None:
        self._parents[child] = self._parents.get(child, set()) - set(removed) | set(added)

    def _read(self, phids: set[str]) -> None:
        self._parents |= self._phabricator.parents(phids - self._parents.keys())
