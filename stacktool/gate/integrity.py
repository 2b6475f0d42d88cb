"""Is the commit that would land the one that reviewers were shown, and nothing more?"""

from collections.abc import Iterator, Mapping, Sequence

from stacktool.gate.blockers import Blocker, Cause
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model import limits
from stacktool.model.body import MARKER_VERSION
from stacktool.model.layout import Slot
from stacktool.model.tracking import STAMP_VERSION
from stacktool.model.words import listed
from stacktool.repo.arrivals import Arrivals, is_same_change
from stacktool.repo.change import Branches
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposal import Layer, Proposal

_RESUBMIT = "have its author run `stacktool submit`"


class Integrity:
    def __init__(
        self,
        context: Context,
        trunk: Trunk,
        merger: Merger,
        proposals: Mapping[int, Proposal],
        finder: Arrivals,
    ) -> None:
        self._finder = finder
        self._context = context
        self._trunk = trunk
        self._merger = merger
        self._proposals = proposals
        self.arrivals = finder.of(proposals)
        self._is_known: dict[str, bool] = {}

    def unlanded_below(self, proposal: Proposal) -> list[int]:
        numbers = (layer.number for layer in proposal.beneath if not self._has_landed(layer))
        return [
            n for n in dict.fromkeys(numbers) if n in self._proposals and n and n != proposal.number
        ]

    def blockers(self, proposal: Proposal) -> list[Blocker]:
        """For an open PR that has not landed."""
        pull, branches = proposal.pull, proposal.branches
        if branches is None and Slot.of_branch(pull.base):
            words = f"its base is {pull.base}, a branch of another PR"
            return [Blocker(Cause.UNUSABLE, words, "land that PR, and retarget this one")]
        if proposal.trees is None:
            words = f"its head has no single merge base with {pull.base}"
            return [Blocker(Cause.TAMPERED, words, "rebase it")]
        if branches is None:
            return []
        return [*self._of_branches(proposal, branches)] or [*self._of_layers(proposal)]

    def _has_landed(self, layer: Layer) -> bool:
        """What was pushed to that PR after its landing is no concern of those above."""
        arrival = self.arrivals.get(layer.number or 0)
        if arrival is None or arrival.reverts:
            return False
        return arrival.is_current or self._is_version_of(arrival.trees, layer)

    def _is_version_of(self, change: TreePair | None, layer: Layer) -> bool:
        if not (change and change[0] and layer.trees[0]):
            return False
        return is_same_change(self._context, self._merger, change, layer.trees)

    def _of_branches(self, proposal: Proposal, branches: Branches) -> Iterator[Blocker]:
        pull, slot, orig, start = proposal.pull, branches.slot, branches.orig, branches.merge_base
        marker = pull.body.marker
        if branches.submitted.recorded.version > STAMP_VERSION or (
            marker and marker.version > MARKER_VERSION
        ):
            yield Blocker(Cause.POLICY, "submitted by a newer stacktool", "upgrade stacktool")
        is_prepared = pull.base == self._trunk.name and proposal.preparers
        shows_the_same = proposal.fork and start and proposal.fork.tree == start.tree
        if not (pull.is_stacked or proposal.is_direct or (is_prepared and shows_the_same)):
            words = f"its base is {pull.base}, so it shows another diff; set it back to {slot.base}"
            yield Blocker(Cause.UNUSABLE, words)
        if orig is None or not proposal.layers:
            words = f"{slot.orig} is gone, or is no commit of this PR"
            yield Blocker(Cause.TAMPERED, words, _RESUBMIT)
            return
        if branches.base not in (None, start) and not proposal.preparation:
            yield Blocker(Cause.TAMPERED, f"{slot.base} has commits that its head lacks", _RESUBMIT)
        elif proposal.layers[-1].trees != proposal.trees or len(orig.parents) != 1:
            words = f"the commit on {slot.orig} does not have the diff that the PR shows"
            yield Blocker(Cause.TAMPERED, words, _RESUBMIT)
        elif proposal.layers[-1].number != pull.number:
            words = f"the commit on {slot.orig} is not linked to this PR"
            yield Blocker(Cause.TAMPERED, words, _RESUBMIT)

    def _of_layers(self, proposal: Proposal) -> Iterator[Blocker]:
        trunk, numbers = self._trunk.name, [proposal.number, *proposal.lower_numbers]
        if len(proposal.layers) > limits.STACK_COMMITS:
            words = f"stands more than {limits.STACK_COMMITS} commits above {trunk}, the limit"
            yield Blocker(Cause.TAMPERED, words, "name the branch that it is for with --base")
            return
        lines = (proposal.layers[: place + 1] for place in range(len(proposal.beneath)))
        hidden = [line[-1] for line in lines if not self._is_accounted_for(line)]
        if hidden:
            commits = listed(layer.commit.label for layer in hidden)
            words = f"stands on {commits}, which no PR has shown and {trunk} lacks"
            yield Blocker(Cause.TAMPERED, words, "submit the whole stack: `stacktool submit`")
        elif len(set(numbers)) < len(numbers):
            yield Blocker(Cause.TAMPERED, "two commits of its stack name one PR", _RESUBMIT)
        elif below := self.unlanded_below(proposal):
            lower = self._proposals[below[-1]]
            if lower.pull.is_open and self.unlanded_below(lower) != below[:-1]:
                words = f"#{lower.number} below it has since been moved within the stack"
                yield Blocker(Cause.TAMPERED, words, _RESUBMIT)
            elif lower.pull.is_open and _recorded_trunk(lower) != _recorded_trunk(proposal):
                words = f"#{lower.number} below it is for another branch"
                yield Blocker(Cause.TAMPERED, words, _RESUBMIT)

    def _is_accounted_for(self, line: Sequence[Layer]) -> bool:
        """For the last of these layers."""
        layer = line[-1]
        if layer.commit.oid not in self._is_known:
            self._is_known[layer.commit.oid] = len(layer.commit.parents) == 1 and (
                layer.trees[0] == layer.trees[1]
                or self._was_shown(layer)
                or self._finder.has_content(line, self.arrivals)
            )
        return self._is_known[layer.commit.oid]

    def _was_shown(self, layer: Layer) -> bool:
        if (owner := self._proposals.get(layer.number or 0)) is None:
            return False
        if not owner.pull.is_open and owner.number not in self.arrivals:
            return True  # It blocks in its own name.
        if layer.commit.tree in owner.versions and layer.trees[0] in {
            *owner.versions,
            owner.fork and owner.fork.tree,
        }:
            return True
        arrival = self.arrivals.get(owner.number)
        return self._is_version_of(
            arrival.trees if arrival else None, layer
        ) or self._is_version_of(owner.layers[-1].trees if owner.layers else None, layer)


def _recorded_trunk(proposal: Proposal) -> str | None:
    marker = proposal.pull.body.marker
    return marker.base if marker else None
