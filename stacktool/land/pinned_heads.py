"""A lander agrees to the PRs as they were when first seen, and to nothing pushed later."""

from collections.abc import Mapping, Sequence

from stacktool.changes.landed import is_same_change
from stacktool.context import Context
from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git.merging import Merger
from stacktool.model.commits.landing_note import Preparation


class PinnedHeads:
    def __init__(
        self,
        context: Context,
        verdicts: Sequence[PullVerdict],
        agreed: Mapping[int, str] | None = None,
    ) -> None:
        """`agreed` has the heads that an earlier look found, if the lander rests on one."""
        self._context = context
        self._agreed = agreed
        self._pinned = {verdict.number: verdict.remote_change for verdict in verdicts}
        self._updates_asked: set[str] = set()

    def expect_update_of(self, head: str) -> None:
        self._updates_asked.add(head)

    def was_updated(self, verdict: PullVerdict) -> bool:
        return not self._updates_asked.isdisjoint(verdict.remote_change.head.parents[:1])

    def broken_by(
        self, stack_verdict: StackVerdict, verdict: PullVerdict, may_rebase: bool
    ) -> Blocker | None:
        pinned, now = self._pinned.get(verdict.number), verdict.remote_change
        if pinned is None:
            return Blocker(Cause.DIVERGED, "joined the stack after this landing began")
        if self._agreed is not None and self._agreed.get(verdict.number) != pinned.head.oid:
            return Blocker(Cause.DIVERGED, "has changed since this landing was asked for")
        if now.head.oid == pinned.head.oid:
            return None
        is_by_land = Preparation.of(now.head.message) or self.was_updated(verdict)
        if (is_by_land or may_rebase) and pinned.trees and now.trees:
            with Merger(self._context.clone, stack_verdict.trunk.tip) as merger:
                if is_same_change(self._context, merger, pinned.trees, now.trees):
                    return None
        cure = "look at what is new" + ", and call off the trunk's owner" * may_rebase
        moved = f"its head moved from {pinned.head.short} to {now.head.short}"
        return Blocker(Cause.DIVERGED, f"{moved} after this landing began", cure)
