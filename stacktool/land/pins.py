"""A lander agrees to the PRs as they were when first seen, and to nothing pushed later."""

from collections.abc import Mapping, Sequence

from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.inspection import Case, Inspection
from stacktool.git.merging import Merger
from stacktool.model.landing_note import Preparation
from stacktool.repo.arrivals import is_same_change
from stacktool.repo.context import Context


class Pins:
    def __init__(
        self, context: Context, cases: Sequence[Case], agreed: Mapping[int, str] | None = None
    ) -> None:
        """`agreed` has the heads that an earlier look found, if the lander rests on one."""
        self._context = context
        self._agreed = agreed
        self._pinned = {case.number: case.proposal for case in cases}
        self._updates_asked: set[str] = set()

    def expect_update_of(self, head: str) -> None:
        self._updates_asked.add(head)

    def was_updated(self, case: Case) -> bool:
        return not self._updates_asked.isdisjoint(case.proposal.head.parents[:1])

    def broken_by(self, inspection: Inspection, case: Case, may_rebase: bool) -> Blocker | None:
        pinned, now = self._pinned.get(case.number), case.proposal
        if pinned is None:
            return Blocker(Cause.DIVERGED, "joined the stack after this landing began")
        if self._agreed is not None and self._agreed.get(case.number) != pinned.head.oid:
            return Blocker(Cause.DIVERGED, "has changed since this landing was asked for")
        if now.head.oid == pinned.head.oid:
            return None
        is_by_land = Preparation.of(now.head.message) or self.was_updated(case)
        if (is_by_land or may_rebase) and pinned.trees and now.trees:
            with Merger(self._context.clone, inspection.trunk.tip) as merger:
                if is_same_change(self._context, merger, pinned.trees, now.trees):
                    return None
        cure = "look at what is new" + ", and call off the trunk's owner" * may_rebase
        moved = f"its head moved from {pinned.head.short} to {now.head.short}"
        return Blocker(Cause.DIVERGED, f"{moved} after this landing began", cure)
