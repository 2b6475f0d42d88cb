"""The route that moves the trunk itself, and in the same push makes the PRs show as merged."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.changes.landed import LandState
from stacktool.context import Context
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.land.mark_merged import advance, as_advanced
from stacktool.land.message import MessageBuilder
from stacktool.land.routes.choose import PUSH, RoutePlan
from stacktool.plan import steps


class ByPush:
    name = PUSH

    def __init__(self, context: Context, dry_run: bool) -> None:
        self._clone = context.clone
        self._dry_run = dry_run

    def plan(
        self,
        stack_verdict: StackVerdict,
        verdicts: Sequence[PullVerdict],
        wordings: Sequence[MessageBuilder],
    ) -> RoutePlan:
        trunk, writer = stack_verdict.trunk, CommitWriter(self._clone, rehearsal=self._dry_run)
        tip, commits = trunk.tip, []
        for verdict, wording in zip(verdicts, wordings, strict=True):
            assert verdict.replayed is not None
            commits.append(writer.write(wording.draft(verdict.replayed[1], tip)))
            tip = commits[-1].oid
        writer.flush()
        # The new tip descends from the leased one, so this can only ever be a fast-forward.
        landing = (RefUpdate(trunk.name, trunk.tip, tip),)
        # The trunk comes first, in case a cap on refs splits the push.
        return RoutePlan([steps.Push((landing, *filter(None, map(advance, verdicts))))], commits)


def trunk_alone(plan: RoutePlan) -> RoutePlan | None:
    """For when a rule turned the push away, which may have been one for `gh/` branches."""
    (push,) = plan.steps
    assert isinstance(push, steps.Push)
    return plan._replace(steps=[steps.Push(push.groups[:1])]) if push.groups[1:] else None


def after_push(
    stack_verdict: StackVerdict, verdicts: Sequence[PullVerdict], plan: RoutePlan
) -> StackVerdict:
    """What another look would find."""
    has_advanced = trunk_alone(plan) is not None
    landed = {
        verdict.number: replace(
            as_advanced(verdict) if has_advanced else verdict,
            land_state=LandState(commit, trees=verdict.replayed),
        )
        for verdict, commit in zip(verdicts, plan.commits, strict=True)
    }
    trunk = stack_verdict.trunk._replace(tip=plan.commits[-1].oid)
    return replace(stack_verdict, trunk=trunk, verdicts={**stack_verdict.verdicts, **landed})
