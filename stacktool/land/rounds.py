"""A landing's rounds: look, make one move, and look again, until the changes are on the trunk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from stacktool.errors import (
    MergeDeclinedError,
    PushRuleError,
    RefusedError,
    StacktoolError,
    UnsettledError,
)
from stacktool.gate.blockers import AWAITING_CI, Blocker, Cause
from stacktool.gate.inspection import Case
from stacktool.land import outcome
from stacktool.land.aftermath import Aftermath
from stacktool.land.aiming import Aim, is_in_hand, look_again
from stacktool.land.by_handoff import ByHandoff, awaited
from stacktool.land.by_merge import ByMerge, retreat
from stacktool.land.by_push import ByPush, after_push, trunk_alone
from stacktool.land.options import LandOptions
from stacktool.land.outcome import (
    Landed,
    MoveIsDueError,
    StoppedError,
    UnfinishedError,
    WaitingError,
)
from stacktool.land.pins import Pins
from stacktool.land.reporting import Reporter
from stacktool.land.routes import EXTERNAL, MERGE, PUSH, Plan, Route, check_can_land, choose_route
from stacktool.land.waiting import Patience
from stacktool.land.wording import word
from stacktool.repo import steps
from stacktool.repo.apply import Applier, racing_pauses, until_settled
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.lock import clone_lock
from stacktool.repo.trunks import remote_trunk

if TYPE_CHECKING:
    from stacktool.land.retesting import Retesting


class Landing:
    def __init__(self, context: Context, aim: Aim, options: LandOptions) -> None:
        self._context = context
        self._aim = aim
        self._options = options
        self._inspection = aim.inspection
        self._is_fresh = True
        self._applier = Applier(context, Journal(context), "land")
        self._patience = Patience(context, options.minutes)
        stack = aim.inspection.stack_of(aim.top)
        self._pins = Pins(context, stack, options.heads)
        self._reporter = Reporter(aim)
        red = {case.number: case.checks.waived for case in stack}
        self._waiver = replace(options.waiver, failing_now=False, failing=red)
        self._by_merge = ByMerge(context, options)
        self._routes: dict[str, Route] = {
            PUSH: ByPush(context, options.dry_run),
            MERGE: self._by_merge,
            EXTERNAL: ByHandoff(context),
        }
        self._takes_only_pulls = False
        self._route = self._choose_route()
        self._has_written = False
        self._is_handed_over = False
        self._tried: set[int] = set()
        self._aftermath = Aftermath(context, aim, options.asker)
        self._declined: set[str] = set()
        self._retested = {number: set(trees) for number, trees in options.retested.items()}

    def run(self) -> Landed:
        try:
            while (result := until_settled(self._context, self._round, racing_pauses())) is None:
                pass
        except StacktoolError as error:
            report = self._report()
            if any(entry.action == outcome.LANDED for entry in report.entries):
                done = (
                    "" if self._unlanded() else f"It is all on {report.trunk}, but not tidied up."
                )
                error.message = f"{done or outcome.progress_of(report)} {error.message}"
            raise StoppedError(error, report) from error
        return result

    def _round(self) -> Landed | None:
        """None asks for another round."""
        if not self._is_fresh:
            self._inspection = look_again(self._context, self._aim, self._waiver)
            self._route = self._choose_route()
        self._is_fresh = False
        cases = [self._as_pinned(case) for case in self._unlanded()]
        if not cases:
            return self._conclude()
        is_moved = any(b.cause is Cause.DIVERGED for case in cases for b in case.blockers)
        if self._is_handed_over and not is_moved and all(case.pull.is_open for case in cases):
            # Its owner judges it from here on, and may rebase it on the way.
            self._wait(cases, awaited(cases, self._inspection.trunk.name))
            return None
        waiting = [(c, b) for c in cases for b in c.blockers if not self._is_routes(c, b)]
        if self._route == MERGE and not self._options.dry_run and (self._tried or not waiting):
            # Once the next PR is brought up to date, nothing leads a rerun to those below it.
            self._finish()
        if waiting:
            is_patient = self._options.wait and not self._options.dry_run
            if not (is_patient and all(blocker.can_be_awaited for _, blocker in waiting)):
                raise self._stop(cases)
            self._keep_lanes_going(cases)
            self._wait(cases, f"#{waiting[0][0].number}: {waiting[0][1].words}")
            return None
        return self._advance(cases)

    def _choose_route(self) -> str:
        return choose_route(
            self._context, self._inspection, self._takes_only_pulls, self._options.is_asked_by
        )

    def _unlanded(self) -> list[Case]:
        cases, top = self._inspection.cases, self._inspection.cases[self._aim.top]
        if top.has_landed or (top.arrival and top.number in self._tried):
            return []
        return [*(cases[number] for number in top.unlanded_below), top.as_top()]

    def _as_pinned(self, case: Case) -> Case:
        """With what the first look adds to a later one."""
        if case.arrival:
            return case
        # A new head may not have run the waived checks at all, but they were waived all the same.
        waived = dict.fromkeys([*self._waiver.failing.get(case.number, ()), *case.checks.waived])
        broken = self._pins.broken_by(self._inspection, case, may_rebase=self._is_handed_over)
        return replace(
            case,
            blockers=(*filter(None, [broken]), *case.blockers),
            checks=case.checks._replace(waived=tuple(waived)),
        )

    def _is_routes(self, case: Case, blocker: Blocker) -> bool:
        """Whether the route will wait for this by itself."""
        is_restarted = blocker.cause in AWAITING_CI and self._pins.was_updated(case)
        return self._route == MERGE and (is_restarted or is_in_hand(case, blocker))

    def _advance(self, cases: Sequence[Case]) -> Landed | None:
        inspection, options = self._inspection, self._options
        check_can_land(inspection, self._route, cases)
        # GitHub takes one PR at a time, and the next one's words may depend on what landed.
        due = cases[:1] if self._route == MERGE and not options.dry_run else cases
        if not self._has_passed_retest(cases, due):
            return None
        wordings = [
            word(self._context, inspection, case, options, by_github=self._route == MERGE)
            for case in due
        ]
        self._reporter.expect(due, wordings)
        plan = self._routes[self._route].plan(inspection, cases, wordings)
        if options.dry_run:
            return self._rehearsed(cases, plan)
        self._tried |= {case.number for case in due}
        plan = self._carry_out(plan)
        self._is_handed_over = self._route == EXTERNAL
        if plan.commits:
            self._inspection, self._is_fresh = after_push(inspection, cases, plan), True
        elif plan.waits_for:
            self._keep_lanes_going(cases)
            self._wait(cases, plan.waits_for)
        return None

    @cached_property
    def _retesting(self) -> "Retesting":
        from stacktool.land.retesting import Retesting

        return Retesting(self._context, self._options, self._reporter.notes.append, self._retested)

    def _has_passed_retest(self, cases: Sequence[Case], due: Sequence[Case]) -> bool:
        """False asks for another round. A trunk's owner makes its own tree, which is unknown."""
        is_needed = any(case.lanes.retested for case in due) and self._route != EXTERNAL
        if not is_needed or due[-1].blockers:
            return True
        retest = self._retesting.test(self._inspection, due)
        self._has_written |= retest.has_run or bool(retest.waits_for)
        if retest.blockers:
            failed = replace(due[-1], blockers=retest.blockers)
            raise self._stop([failed if case is due[-1] else case for case in cases])
        if retest.waits_for:
            self._wait(cases, retest.waits_for)
        return not (retest.has_run or retest.waits_for)

    def _keep_lanes_going(self, cases: Sequence[Case]) -> None:
        awaited = [(c, b) for c in cases for b in c.blockers if b.cause in AWAITING_CI]
        if awaited and self._inspection.config.has_lanes:
            is_own = any(self._is_routes(case, blocker) for case, blocker in awaited)
            self._retesting.keep_going(self._inspection, cases[-1], has_made_head=is_own)

    def _carry_out(self, plan: Plan) -> Plan:
        """Returns what was done, which may be less."""
        trunk = self._inspection.trunk.name
        try:
            self._apply(plan.steps)
        except PushRuleError as error:
            if self._route != PUSH:
                raise
            # Only admins can see a rule that asks for a PR but for no approval.
            if self._inspection.config.via != PUSH and "through a pull request" in error.message:
                self._takes_only_pulls = True
                raise UnsettledError(error.message) from error
            if less := trunk_alone(plan):
                return self._carry_out(less)
            raise RefusedError(
                f"The rules of {trunk} turned the push away. Nothing was landed.\n{error.message}",
                'Meet that rule, or have GitHub merge the PRs by setting land.via = "merge".',
            ) from error
        except MergeDeclinedError as error:
            if error.message in self._declined:
                self._retreat(self._unlanded()[0])
                raise
            self._declined.add(error.message)  # Another lander may just have merged it.
            raise UnsettledError(error.message) from error
        if self._route == EXTERNAL and self._applier.declined:
            raise UnfinishedError(self._applier.declined[0], "Check land.external.label.")
        return plan

    def _apply(self, plan: Sequence[steps.Step]) -> None:
        if not plan:
            return
        if not self._options.may_move:
            raise MoveIsDueError
        # Held for each move and not while waiting, so that the clone stays usable.
        with clone_lock(self._context, "land", dry_run=False):
            for step in plan:
                if isinstance(step, steps.UpdateBranch):
                    self._pins.expect_update_of(step.head)
                self._applier.apply(self._inspection.repository, [step])
                self._by_merge.applied(step)
                self._has_written = True

    def _wait(self, cases: Sequence[Case], awaited: str) -> None:
        if self._patience.wait_for(awaited):
            return
        why = f"Gave up after {self._options.minutes:g} min of waiting for {awaited}. "
        if self._has_written or self._is_handed_over or not any(case.blockers for case in cases):
            raise WaitingError(why.strip())
        raise self._stop(cases, why)

    def _stop(self, cases: Sequence[Case], why: str = "") -> StoppedError:
        if self._has_trunk_moved():
            raise UnsettledError(f"{self._inspection.trunk.name} keeps moving.")
        if not all(blocker.can_be_awaited for blocker in cases[0].blockers):
            self._retreat(cases[0])
        return outcome.blocked(self._report(cases), self._has_written, why)

    def _retreat(self, case: Case) -> None:
        if self._inspection.repository.viewer_can_push and not self._options.dry_run:
            self._apply(retreat(case))

    def _has_trunk_moved(self) -> bool:
        """A PR that another lander closed while we looked would seem closed without landing."""
        trunk = self._inspection.trunk
        survey = self._context.github.survey(self._inspection.repository.id)
        survey.ask(branches=[trunk.name])
        return remote_trunk(survey, trunk.name) != trunk

    def _finish(self) -> None:
        self._aftermath.record(self._report())
        finishing = self._aftermath.due(self._inspection, self._route, self._tried)
        finishing.run(self._apply)
        self._aftermath.settle(self._inspection)
        self._reporter.notes += finishing.notes

    def _rehearse_finishing(self) -> list[steps.Step]:
        return self._aftermath.due(self._inspection, self._route, self._tried).rehearse()

    def _conclude(self) -> Landed:
        trunk, planned = self._inspection.trunk, []
        if self._options.dry_run:
            planned = self._rehearse_finishing()
        else:
            self._finish()
            self._context.clone.remember_refs({self._context.tracking_ref(trunk.name): trunk.tip})
        report = replace(self._report(), planned=tuple(planned))
        if self._aim.left and not (self._has_written or self._tried or planned):
            raise outcome.blocked(report, has_written=False)
        return report

    def _rehearsed(self, cases: Sequence[Case], plan: Plan) -> Landed:
        planned = list(plan.steps)
        if plan.commits:
            self._inspection = after_push(self._inspection, cases, plan)
            planned += self._rehearse_finishing()
        self._tried |= {case.number for case in cases}
        report = self._reporter.report(self._inspection, self._route, self._tried, dry_run=True)
        return replace(report, planned=tuple(planned))

    def _report(self, judged: Sequence[Case] = ()) -> Landed:
        cases = {**self._inspection.cases, **{case.number: case for case in judged}}
        inspection = replace(self._inspection, cases=cases)
        report = self._reporter.report(inspection, self._route, self._tried)
        return replace(report, retested=self._retested)
