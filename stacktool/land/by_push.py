"""The route that moves the trunk itself, and in the same push makes the PRs show as merged."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.gate.inspection import Case, Inspection
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.land.advancing import advance, as_advanced
from stacktool.land.routes import PUSH, Plan
from stacktool.land.wording import Wording
from stacktool.repo import steps
from stacktool.repo.arrivals import Arrival
from stacktool.repo.context import Context


class ByPush:
    name = PUSH

    def __init__(self, context: Context, dry_run: bool) -> None:
        self._clone = context.clone
        self._dry_run = dry_run

    def plan(
        self, inspection: Inspection, cases: Sequence[Case], wordings: Sequence[Wording]
    ) -> Plan:
        trunk, writer = inspection.trunk, CommitWriter(self._clone, rehearsal=self._dry_run)
        tip, commits = trunk.tip, []
        for case, wording in zip(cases, wordings, strict=True):
            assert case.replayed is not None
            commits.append(writer.write(wording.draft(case.replayed[1], tip)))
            tip = commits[-1].oid
        writer.flush()
        # The new tip descends from the leased one, so this can only ever be a fast-forward.
        landing = (RefUpdate(trunk.name, trunk.tip, tip),)
        # The trunk comes first, in case a cap on refs splits the push.
        return Plan([steps.Push((landing, *filter(None, map(advance, cases))))], commits)


def trunk_alone(plan: Plan) -> Plan | None:
    """For when a rule turned the push away, which may have been one for `gh/` branches."""
    (push,) = plan.steps
    assert isinstance(push, steps.Push)
    return plan._replace(steps=[steps.Push(push.groups[:1])]) if push.groups[1:] else None


def after_push(inspection: Inspection, cases: Sequence[Case], plan: Plan) -> Inspection:
    """What another look would find."""
    has_advanced = trunk_alone(plan) is not None
    landed = {
        case.number: replace(
            as_advanced(case) if has_advanced else case,
            arrival=Arrival(commit, trees=case.replayed),
        )
        for case, commit in zip(cases, plan.commits, strict=True)
    }
    trunk = inspection.trunk._replace(tip=plan.commits[-1].oid)
    return replace(inspection, trunk=trunk, cases={**inspection.cases, **landed})
