"""What is left of a change once some version of it has landed: the diff that `rebase` replays."""

from collections.abc import Sequence
from contextlib import suppress

from stacktool.changes.change import Change
from stacktool.changes.landed.other_versions import OtherVersion
from stacktool.errors import OldGitError
from stacktool.git import diffs
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.git.interdiffs import interdiff
from stacktool.git.merging import Merger


class Remainder:
    """For one change and the version of it that landed. In doubt the whole change remains."""

    def __init__(
        self,
        clone: Clone,
        merger: Merger,
        trunk: str,
        change: Change,
        landed: OtherVersion,
        squashed: Sequence[TreePair] = (),
    ) -> None:
        """`squashed` are the landings of other PRs that the author has squashed into this one."""
        self._clone = clone
        self._merger = merger
        self._whole = change.trees
        self._landed = landed
        self.edits = self._edits(trunk, squashed)  # what is new since that version, if anything

    def with_missing_parts(self, onto: str) -> TreePair | None:
        """The edits, and what the tree `onto` lacks of an own version that landed altered.

        Where the trunk has other lines in their place, those stand.
        """
        if self._landed.common or self.edits is None:
            return self.edits
        with suppress(OldGitError):
            restored = interdiff(self._clone, self._merger, self._landed.trees, (onto, onto))
            before = self._merger.replay(restored.trees[0], onto, self.edits[0])
            if not before.conflicts:
                return before.tree, self.edits[1]
        return self._whole

    def after_revert(self, onto: str, *, is_whole: bool) -> TreePair:
        """All that the trunk lacks again, in the newest version that landed or is in hand."""
        if self._landed.common is None:
            return self._whole if is_whole else self.with_missing_parts(onto) or self._whole
        parent = self._whole[0]
        with suppress(OldGitError):
            newest = self._merger.replay(*self._landed.trees, parent)
            if self.edits and not newest.conflicts:
                newest = self._merger.replay(*self.edits, newest.tree)
            if not newest.conflicts:
                return parent, newest.tree
        return self._whole

    def _edits(self, trunk: str, squashed: Sequence[TreePair]) -> TreePair | None:
        common = self._landed.common or self._landed.trees
        if not squashed and diffs.same_diff(self._clone, trunk, common, self._whole):
            return None
        with suppress(OldGitError):
            before, after = interdiff(self._clone, self._merger, common, self._whole).trees
            for other in squashed:
                merged = self._merger.replay(*other, before)
                before = before if merged.conflicts else merged.tree
            return None if before == after else (before, after)
        return self._whole
