"""Is the commit that would land the one that reviewers were shown, and nothing more?"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from stacktool.changes.landed.find import change_of_layer, land_states_of_commits
from stacktool.changes.landed.state import LandState
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import Branches, Layer, RemoteChange
from stacktool.changes.trunk import recorded_trunk
from stacktool.context import Context
from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.submodules import submodule_blockers
from stacktool.git.diffs import TreePair, moved_submodules, same_diff
from stacktool.model import limits
from stacktool.model.commits.tracking import TRAILER_VERSION
from stacktool.model.pulls.body import MARKER_VERSION
from stacktool.model.pulls.layout import Slot
from stacktool.model.words import listed

_RESUBMIT = "have its author run `stacktool submit`"


class Integrity:
    """Checks that a PR's branches, and the commits beneath it, are what was reviewed."""

    def __init__(
        self,
        context: Context,
        trunk: Trunk,
        remote_changes: Mapping[int, RemoteChange],
        land_states: Mapping[int, LandState],
    ) -> None:
        self._context = context
        self._trunk = trunk
        self._remote_changes = remote_changes
        self.land_states = land_states
        self._is_known: dict[str, bool] = {}

    def unlanded_below(self, remote_change: RemoteChange) -> list[int]:
        numbers = (layer.number for layer in remote_change.beneath if not self._has_landed(layer))
        return [
            n
            for n in dict.fromkeys(numbers)
            if n in self._remote_changes and n and n != remote_change.number
        ]

    def blockers(self, remote_change: RemoteChange) -> list[Blocker]:
        """For an open PR that has not landed."""
        pull, branches = remote_change.pull, remote_change.branches
        if branches is None and Slot.of_branch(pull.base):
            words = f"its base is {pull.base}, a branch of another PR"
            return [Blocker(Cause.UNUSABLE, words, "land that PR, and retarget this one")]
        if remote_change.trees is None:
            words = f"its head has no single merge base with {pull.base}"
            return [Blocker(Cause.TAMPERED, words, "rebase it")]
        if branches and (
            unsound := [*self._of_branches(remote_change, branches)]
            or [*self._of_layers(remote_change)]
        ):
            return unsound
        moved = self._moved_submodules.get(remote_change.trees, {})
        return [*submodule_blockers(self._context.clone, remote_change, moved)] if moved else []

    @cached_property
    def _moved_submodules(self) -> dict[TreePair, dict[str, str]]:
        changes = (each for each in self._remote_changes.values() if each.pull.is_open)
        pairs = {change.trees for change in changes if change.trees and all(change.trees)}
        return moved_submodules(self._context.clone, pairs)

    def _has_landed(self, layer: Layer) -> bool:
        """What was pushed to that PR after its landing is no concern of those above."""
        land_state = self.land_states.get(layer.number or 0)
        if land_state is None or land_state.reverts:
            return False
        return land_state.is_current or self._is_version_of(land_state.version, layer)

    def _is_version_of(self, change: TreePair | None, layer: Layer) -> bool:
        if not (change and change[0] and layer.trees[0]):
            return False
        return same_diff(self._context.clone, self._trunk.tip, change, layer.trees)

    def _of_branches(self, remote_change: RemoteChange, branches: Branches) -> Iterator[Blocker]:
        pull, slot, orig, start = (
            remote_change.pull,
            branches.slot,
            branches.orig,
            branches.merge_base,
        )
        marker = pull.body.marker
        if branches.submitted.recorded.version > TRAILER_VERSION or (
            marker and marker.version > MARKER_VERSION
        ):
            yield Blocker(Cause.POLICY, "submitted by a newer stacktool", "upgrade stacktool")
        is_prepared = pull.base == self._trunk.name and remote_change.preparers
        shows_the_same = remote_change.fork and start and remote_change.fork.tree == start.tree
        if not (pull.is_stacked or remote_change.is_direct or (is_prepared and shows_the_same)):
            words = f"its base is {pull.base}, so it shows another diff; set it back to {slot.base}"
            yield Blocker(Cause.UNUSABLE, words)
        if orig is None or not remote_change.layers:
            words = f"{slot.orig} is gone, or is no commit of this PR"
            yield Blocker(Cause.TAMPERED, words, _RESUBMIT)
            return
        if branches.base not in (None, start) and not remote_change.preparation:
            yield Blocker(Cause.TAMPERED, f"{slot.base} has commits that its head lacks", _RESUBMIT)
        elif remote_change.layers[-1].trees != remote_change.trees or len(orig.parents) != 1:
            words = f"the commit on {slot.orig} does not have the diff that the PR shows"
            yield Blocker(Cause.TAMPERED, words, _RESUBMIT)
        elif remote_change.layers[-1].number != pull.number:
            words = f"the commit on {slot.orig} is not linked to this PR"
            yield Blocker(Cause.TAMPERED, words, _RESUBMIT)

    def _of_layers(self, remote_change: RemoteChange) -> Iterator[Blocker]:
        trunk, numbers = self._trunk.name, [remote_change.number, *remote_change.lower_numbers]
        if len(remote_change.layers) > limits.STACK_COMMITS:
            words = f"stands more than {limits.STACK_COMMITS} commits above {trunk}, the limit"
            yield Blocker(Cause.TAMPERED, words, "name the branch that it is for with --base")
            return
        lines = (remote_change.layers[: place + 1] for place in range(len(remote_change.beneath)))
        hidden = [line[-1] for line in lines if not self._is_accounted_for(remote_change, line)]
        if hidden:
            commits = listed(layer.commit.label for layer in hidden)
            words = f"stands on {commits}, which no PR has shown and {trunk} lacks"
            yield Blocker(Cause.TAMPERED, words, "submit the whole stack: `stacktool submit`")
        elif len(set(numbers)) < len(numbers):
            yield Blocker(Cause.TAMPERED, "two commits of its stack name one PR", _RESUBMIT)
        elif below := self.unlanded_below(remote_change):
            lower = self._remote_changes[below[-1]]
            if lower.pull.is_open and self.unlanded_below(lower) != below[:-1]:
                words = f"#{lower.number} below it has since been moved within the stack"
                yield Blocker(Cause.TAMPERED, words, _RESUBMIT)
            elif lower.pull.is_open and not self._has_same_trunk(lower, remote_change):
                words = f"#{lower.number} below it is for another branch"
                yield Blocker(Cause.TAMPERED, words, _RESUBMIT)

    def _has_same_trunk(self, lower: RemoteChange, upper: RemoteChange) -> bool:
        """A direct PR that ghstack opened names only the branch below it."""
        names = [recorded_trunk(c.pull) if c.pull.body.marker else None for c in (lower, upper)]
        return names[0] == names[1]

    def _is_accounted_for(self, top: RemoteChange, line: Sequence[Layer]) -> bool:
        """For the last of these layers."""
        layer = line[-1]
        if layer.commit.oid not in self._is_known:
            self._is_known[layer.commit.oid] = len(layer.commit.parents) == 1 and (
                layer.trees[0] == layer.trees[1]
                or self._was_shown(layer)
                or self._is_on_trunk(top, line)
            )
        return self._is_known[layer.commit.oid]

    def _is_on_trunk(self, top: RemoteChange, line: Sequence[Layer]) -> bool:
        if top.fork is None or not all(layer.trees[0] for layer in line):
            return False
        changes = list(map(change_of_layer, line))
        state = land_states_of_commits(self._context, self._trunk, changes, top.fork.oid)[-1]
        return state is not None and state.remainder is None

    def _was_shown(self, layer: Layer) -> bool:
        if (owner := self._remote_changes.get(layer.number or 0)) is None:
            return False
        if not owner.pull.is_open and owner.number not in self.land_states:
            return True  # It blocks in its own name.
        if layer.commit.tree in owner.versions and layer.trees[0] in {
            *owner.versions,
            owner.fork and owner.fork.tree,
        }:
            return True
        land_state = self.land_states.get(owner.number)
        return self._is_version_of(
            land_state.version if land_state else None, layer
        ) or self._is_version_of(owner.layers[-1].trees if owner.layers else None, layer)
