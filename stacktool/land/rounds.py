"""A landing's rounds: look, make one move, and look again, until the changes are on the trunk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

from stacktool.changes.trunk import remote_trunk
from stacktool.context import Context
from stacktool.errors import (
    MergeDeclinedError,
    PushRuleError,
    RefusedError,
    StacktoolError,
    UnsettledError,
)
from stacktool.gate.blockers import AWAITING_CI, Blocker, Cause
from stacktool.gate.verdict import PullVerdict
from stacktool.land import outcome
from stacktool.land.backoff import Backoff
from stacktool.land.cleanup import PendingCleanup
from stacktool.land.message import word
from stacktool.land.options import LandOptions
from stacktool.land.outcome import (
    Landed,
    MoveIsDueError,
    StoppedError,
    UnfinishedError,
    WaitingError,
)
from stacktool.land.pinned_heads import PinnedHeads
from stacktool.land.reporting import Reporter
from stacktool.land.routes.choose import (
    EXTERNAL,
    MERGE,
    PUSH,
    Route,
    RoutePlan,
    check_can_land,
    choose_route,
)
from stacktool.land.routes.external import ByHandoff, awaited
from stacktool.land.routes.merge import ByMerge, retreat
from stacktool.land.routes.push import ByPush, after_push, trunk_alone
from stacktool.land.target import LandTarget, is_in_hand, look_again
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import racing_pauses, until_settled
from stacktool.state.lock import clone_lock

if TYPE_CHECKING:
    from stacktool.land.retest import Retesting


class Landing:
    def __init__(self, context: Context, land_target: LandTarget, options: LandOptions) -> None:
        self._context = context
        self._land_target = land_target
        self._options = options
        self._stack_verdict = land_target.stack_verdict
        self._is_fresh = True
        self._applier = Applier(context, "land")
        self._patience = Backoff(context, options.minutes)
        stack = land_target.stack_verdict.stack_of(land_target.top)
        self._pins = PinnedHeads(context, stack, options.heads)
        self._reporter = Reporter(land_target)
        red = {verdict.number: verdict.checks.waived for verdict in stack}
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
        self._aftermath = PendingCleanup(context, land_target, options.asker)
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
            self._stack_verdict = look_again(self._context, self._land_target, self._waiver)
            self._route = self._choose_route()
        self._is_fresh = False
        verdicts = [self._as_pinned(verdict) for verdict in self._unlanded()]
        if not verdicts:
            return self._conclude()
        is_moved = any(b.cause is Cause.DIVERGED for verdict in verdicts for b in verdict.blockers)
        if (
            self._is_handed_over
            and not is_moved
            and all(verdict.pull.is_open for verdict in verdicts)
        ):
            # Its owner judges it from here on, and may rebase it on the way.
            self._wait(verdicts, awaited(verdicts, self._stack_verdict.trunk.name))
            return None
        waiting = [(c, b) for c in verdicts for b in c.blockers if not self._is_routes(c, b)]
        if self._route == MERGE and not self._options.dry_run and (self._tried or not waiting):
            # Once the next PR is brought up to date, nothing leads a rerun to those below it.
            self._finish()
        if waiting:
            is_patient = self._options.wait and not self._options.dry_run
            if not (is_patient and all(blocker.can_be_awaited for _, blocker in waiting)):
                raise self._stop(verdicts)
            self._keep_lanes_going(verdicts)
            self._wait(verdicts, f"#{waiting[0][0].number}: {waiting[0][1].words}")
            return None
        return self._advance(verdicts)

    def _choose_route(self) -> str:
        return choose_route(
            self._context, self._stack_verdict, self._takes_only_pulls, self._options.is_asked_by
        )

    def _unlanded(self) -> list[PullVerdict]:
        verdicts, top = (
            self._stack_verdict.verdicts,
            self._stack_verdict.verdicts[self._land_target.top],
        )
        if top.has_landed or (top.land_state and top.number in self._tried):
            return []
        return [*(verdicts[number] for number in top.unlanded_below), top.as_top()]

    def _as_pinned(self, verdict: PullVerdict) -> PullVerdict:
        """With what the first look adds to a later one."""
        if verdict.land_state:
            return verdict
        # A new head may not have run the waived checks at all, but they were waived all the same.
        waived = dict.fromkeys(
            [*self._waiver.failing.get(verdict.number, ()), *verdict.checks.waived]
        )
        broken = self._pins.broken_by(self._stack_verdict, verdict, may_rebase=self._is_handed_over)
        return replace(
            verdict,
            blockers=(*filter(None, [broken]), *verdict.blockers),
            checks=verdict.checks._replace(waived=tuple(waived)),
        )

    def _is_routes(self, verdict: PullVerdict, blocker: Blocker) -> bool:
        """Whether the route will wait for this by itself."""
        is_restarted = blocker.cause in AWAITING_CI and self._pins.was_updated(verdict)
        return self._route == MERGE and (is_restarted or is_in_hand(verdict, blocker))

    def _advance(self, verdicts: Sequence[PullVerdict]) -> Landed | None:
        stack_verdict, options = self._stack_verdict, self._options
        check_can_land(stack_verdict, self._route, verdicts)
        # GitHub takes one PR at a time, and the next one's words may depend on what landed.
        due = verdicts[:1] if self._route == MERGE and not options.dry_run else verdicts
        if not self._has_passed_retest(verdicts, due):
            return None
        wordings = [
            word(self._context, stack_verdict, verdict, options, by_github=self._route == MERGE)
            for verdict in due
        ]
        self._reporter.expect(due, wordings)
        plan = self._routes[self._route].plan(stack_verdict, verdicts, wordings)
        if options.dry_run:
            return self._rehearsed(verdicts, plan)
        self._tried |= {verdict.number for verdict in due}
        plan = self._carry_out(plan)
        self._is_handed_over = self._route == EXTERNAL
        if plan.commits:
            self._stack_verdict, self._is_fresh = after_push(stack_verdict, verdicts, plan), True
        elif plan.waits_for:
            self._keep_lanes_going(verdicts)
            self._wait(verdicts, plan.waits_for)
        return None

    @cached_property
    def _retesting(self) -> "Retesting":
        from stacktool.land.retest import Retesting

        return Retesting(self._context, self._options, self._reporter.notes.append, self._retested)

    def _has_passed_retest(
        self, verdicts: Sequence[PullVerdict], due: Sequence[PullVerdict]
    ) -> bool:
        """False asks for another round. A trunk's owner makes its own tree, which is unknown."""
        is_needed = any(verdict.lanes.retested for verdict in due) and self._route != EXTERNAL
        if not is_needed or due[-1].blockers:
            return True
        retest = self._retesting.test(self._stack_verdict, due)
        self._has_written |= retest.has_run or bool(retest.waits_for)
        if retest.blockers:
            failed = replace(due[-1], blockers=retest.blockers)
            raise self._stop([failed if verdict is due[-1] else verdict for verdict in verdicts])
        if retest.waits_for:
            self._wait(verdicts, retest.waits_for)
        return not (retest.has_run or retest.waits_for)

    def _keep_lanes_going(self, verdicts: Sequence[PullVerdict]) -> None:
        awaited = [(c, b) for c in verdicts for b in c.blockers if b.cause in AWAITING_CI]
        if awaited and self._stack_verdict.config.has_lanes:
            is_own = any(self._is_routes(verdict, blocker) for verdict, blocker in awaited)
            self._retesting.keep_going(self._stack_verdict, verdicts[-1], has_made_head=is_own)

    def _carry_out(self, plan: RoutePlan) -> RoutePlan:
        """Returns what was done, which may be less."""
        trunk = self._stack_verdict.trunk.name
        try:
            self._apply(plan.steps)
        except PushRuleError as error:
            if self._route != PUSH:
                raise
            # Only admins can see a rule that asks for a PR but for no approval.
            if self._stack_verdict.config.via != PUSH and "through a pull request" in error.message:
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

    def _apply(self, plan: Sequence[Step]) -> None:
        if not plan:
            return
        if not self._options.may_move:
            raise MoveIsDueError
        # Held for each move and not while waiting, so that the clone stays usable.
        with clone_lock(self._context, "land", dry_run=False):
            for step in plan:
                if isinstance(step, steps.UpdateBranch):
                    self._pins.expect_update_of(step.head)
                self._applier.apply(self._stack_verdict.repository, [step])
                self._by_merge.applied(step)
                self._has_written = True

    def _wait(self, verdicts: Sequence[PullVerdict], awaited: str) -> None:
        if self._patience.wait_for(awaited):
            return
        why = f"Gave up after {self._options.minutes:g} min of waiting for {awaited}. "
        if (
            self._has_written
            or self._is_handed_over
            or not any(verdict.blockers for verdict in verdicts)
        ):
            raise WaitingError(why.strip())
        raise self._stop(verdicts, why)

    def _stop(self, verdicts: Sequence[PullVerdict], why: str = "") -> StoppedError:
        if self._has_trunk_moved():
            raise UnsettledError(f"{self._stack_verdict.trunk.name} keeps moving.")
        if not all(blocker.can_be_awaited for blocker in verdicts[0].blockers):
            self._retreat(verdicts[0])
        return outcome.blocked(self._report(verdicts), self._has_written, why)

    def _retreat(self, verdict: PullVerdict) -> None:
        if self._stack_verdict.repository.viewer_can_push and not self._options.dry_run:
            self._apply(retreat(verdict))

    def _has_trunk_moved(self) -> bool:
        """A PR that another lander closed while we looked would seem closed without landing."""
        trunk = self._stack_verdict.trunk
        loader = self._context.github.loader(self._stack_verdict.repository.id)
        loader.ask(branches=[trunk.name])
        return remote_trunk(loader, trunk.name) != trunk

    def _finish(self) -> None:
        self._aftermath.record(self._report())
        finishing = self._aftermath.due(self._stack_verdict, self._route, self._tried)
        finishing.run(self._apply)
        self._aftermath.settle(self._stack_verdict)
        self._reporter.notes += finishing.notes

    def _rehearse_finishing(self) -> list[Step]:
        return self._aftermath.due(self._stack_verdict, self._route, self._tried).rehearse()

    def _conclude(self) -> Landed:
        trunk, planned = self._stack_verdict.trunk, []
        if self._options.dry_run:
            planned = self._rehearse_finishing()
        else:
            self._finish()
            self._context.clone.remember_refs({self._context.tracking_ref(trunk.name): trunk.tip})
        report = replace(self._report(), planned=tuple(planned))
        if self._land_target.left and not (self._has_written or self._tried or planned):
            raise outcome.blocked(report, has_written=False)
        return report

    def _rehearsed(self, verdicts: Sequence[PullVerdict], plan: RoutePlan) -> Landed:
        planned = list(plan.steps)
        if plan.commits:
            self._stack_verdict = after_push(self._stack_verdict, verdicts, plan)
            planned += self._rehearse_finishing()
        self._tried |= {verdict.number for verdict in verdicts}
        report = self._reporter.report(self._stack_verdict, self._route, self._tried, dry_run=True)
        return replace(report, planned=tuple(planned))

    def _report(self, judged: Sequence[PullVerdict] = ()) -> Landed:
        verdicts = {
            **self._stack_verdict.verdicts,
            **{verdict.number: verdict for verdict in judged},
        }
        stack_verdict = replace(self._stack_verdict, verdicts=verdicts)
        report = self._reporter.report(stack_verdict, self._route, self._tried)
        return replace(report, retested=self._retested)
