"""A lander agrees to the PRs as they were when first read, and to nothing pushed later."""

from stacktool.context import Context
from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git.diffs import same_diff
from stacktool.land.state import LandProgress
from stacktool.land.target import LandTarget
from stacktool.model.commits.landing_note import MergePreparation


def moved_heads(
    context: Context, target: LandTarget, stack: StackVerdict, progress: LandProgress
) -> dict[int, Blocker]:
    """A blocker for each unlanded PR that is no longer what the lander agreed to."""

    def blocker(verdict: PullVerdict) -> Blocker | None:
        if verdict.number not in target.pulls:
            return Blocker(Cause.DIVERGED, "joined the stack after this landing began")
        if target.pulls[verdict.number].land_state:
            return Blocker(Cause.DIVERGED, "was taken off the trunk after this landing began")
        then, now = target.pulls[verdict.number].remote_change, verdict.remote_change
        if now.head.oid == then.head.oid:
            return None
        is_by_land = MergePreparation.of(now.head.message) or progress.has_requested_update(verdict)
        may_be_rebased = is_by_land or progress.is_handed_over
        trees = may_be_rebased and then.trees and now.trees and (then.trees, now.trees)
        if trees and same_diff(context.clone, stack.trunk.tip, *trees):
            return None
        cure = "review what was pushed"
        if progress.is_handed_over:
            cure += ", and cancel the import in the external system"
        moved = f"its head moved from {then.head.short} to {now.head.short}"
        return Blocker(Cause.DIVERGED, f"{moved} after this landing began", cure)

    unlanded = (verdict for verdict in target.verdicts_in(stack) if not verdict.land_state)
    return {verdict.number: found for verdict in unlanded if (found := blocker(verdict))}
