"""The lanes that `land` runs itself: on the tree that is to land, and on heads that it made."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

from stacktool.ci.changes import of_commit
from stacktool.ci.executors.machine import Offer, offer_of
from stacktool.ci.report import CiReport
from stacktool.ci.rows import JobRow
from stacktool.ci.test_plan import TestTarget, read_test_plan
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.context import Context
from stacktool.gate.blockers import Blocker, Cause
from stacktool.gate.lanes import blockers_of
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git import objects
from stacktool.git.writer import CommitWriter
from stacktool.land.options import LandOptions
from stacktool.model.settings.lanes import LOCAL
from stacktool.model.text import digest
from stacktool.model.words import listed

# On a busy trunk each result could be out of date by the time it comes.
_MOST_RETESTS = 3


class Retest(NamedTuple):
    """With nothing in it, the tree may land."""

    blockers: tuple[Blocker, ...] = ()
    waits_for: str | None = None
    has_run: bool = False  # time has passed, so look again


class Retesting:
    def __init__(
        self,
        context: Context,
        options: LandOptions,
        note: Callable[[str], None],
        tested: dict[int, set[str]],
    ) -> None:
        """It adds to `tested`: by PR, a digest of the keys of each tree."""
        self._context = context
        self._options = options
        self._offer: Offer = options.offer or offer_of(context.clone)
        self._tested = tested
        self._note = note
        self._said: set[str] = set()

    def test(self, stack_verdict: StackVerdict, verdicts: Sequence[PullVerdict]) -> Retest:
        """Of the tree that the trunk will have once these have landed."""
        lanes = tuple(
            dict.fromkeys(name for verdict in verdicts for name in verdict.lanes.retested)
        )
        top, trunk = verdicts[-1], stack_verdict.trunk.name
        test_plan = read_test_plan(self._context, self._choice(stack_verdict, top, lanes))
        options = TriggerOptions(self._offer, dry_run=True)
        report = trigger(self._context, test_plan, options)
        if not (unmet := _unmet(report)):
            if report.done and not self._options.dry_run:  # A run has ended, and is not on record.
                self._outcome(
                    trigger(self._context, test_plan, replace(options, dry_run=False)), top, trunk
                )
            return Retest()
        names = listed(dict.fromkeys(row.lane.name for row in unmet))
        if self._options.dry_run and report.is_under_way:
            self._note(f"{names} would first run on the tree to be landed.")
            return Retest()
        tested = self._tested.setdefault(top.number, set())
        keys = sorted({row.verdict.task.key for row in report.rows if row.verdict})
        tested.add(digest(" ".join(keys)))
        if len(tested) > _MOST_RETESTS:
            words = f"{trunk} changed the inputs of {names} during each of {_MOST_RETESTS} retests"
            return Retest((Blocker(Cause.POLICY, words, f"land when {trunk} is quieter"),))
        if not self._options.dry_run:
            report = trigger(self._context, test_plan, replace(options, dry_run=False))
        return self._outcome(report, top, trunk)

    def keep_going(
        self, stack_verdict: StackVerdict, top: PullVerdict, *, has_made_head: bool
    ) -> None:
        """While `land` waits: record what has ended, and start what comes next.

        A head that `land` made has nobody else to start its lanes, or to post their statuses.
        """
        if not stack_verdict.repository.viewer_can_push:
            return
        executors = tuple(e for e in self._offer.executors if e != LOCAL or has_made_head)
        # It is the top of what lands, whatever is listed above it.
        choice = TestTarget(stack_verdict.trunk.name, (top.number,), is_whole_stack=True)
        options = TriggerOptions(replace(self._offer, executors=executors))
        notes = trigger(self._context, read_test_plan(self._context, choice), options).notes
        for note in sorted(set(notes) - self._said):
            self._context.progress.relay(note)
        self._said.update(notes)

    def _choice(
        self, stack_verdict: StackVerdict, top: PullVerdict, lanes: tuple[str, ...]
    ) -> TestTarget:
        assert top.replayed
        clone, trunk = self._context.clone, stack_verdict.trunk
        writer = CommitWriter(clone)
        message = f"{trunk.name} as it would be with #{top.number}\n"
        candidate = writer.create(top.replayed[1], (trunk.tip,), message)
        writer.flush()
        base = objects.read_commit(clone, trunk.tip)
        subject = replace(of_commit(candidate, None, base), pull=top.pull)
        return TestTarget(trunk.name, (top.number,), (subject,), lanes, is_for_landing=True)

    def _outcome(self, report: CiReport, top: PullVerdict, trunk: str) -> Retest:
        if not (unmet := _unmet(report)):
            names = listed(dict.fromkeys(row.lane.name for row in report.rows))
            self._note(f"{names} passed on the tree to be landed.")
            return Retest(has_run=True)
        blockers = blockers_of(unmet, top.number)
        causes = {blocker.cause for blocker in blockers}
        if Cause.FAILING_CHECKS not in causes and report.is_moving:
            names = listed(row.title for row in unmet)
            return Retest(waits_for=f"{names} on the tree to be landed")
        cures = {Cause.FAILING_CHECKS: f"rebase on {trunk}, fix it, and `stacktool submit`"}
        elsewhere = " ".join([*report.notes, "Land from a machine that can run it, or rebase."])
        reworded = (
            Blocker(b.cause, f"on top of {trunk}, {b.words}", cures.get(b.cause, elsewhere))
            for b in blockers
        )
        return Retest(tuple(reworded), has_run=bool(report.new_tickets))


def _unmet(report: CiReport) -> list[JobRow]:
    return [row for row in report.rows if row.is_required and not row.is_satisfied]
