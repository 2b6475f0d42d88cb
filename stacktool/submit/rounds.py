"""Look, plan and apply in rounds, until every commit has its pull request."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from stacktool.changes import policy
from stacktool.changes.change import Change
from stacktool.changes.local_stack import BASE_HINT
from stacktool.changes.stack import Stack
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.context import Context
from stacktool.errors import RefusedError, UnsettledError
from stacktool.git.clone import Head, head_moved
from stacktool.git.writer import CommitWriter
from stacktool.model import limits
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.model.settings.config import Config
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled
from stacktool.submit import notes
from stacktool.submit.commits import NewVersion
from stacktool.submit.direct.temp_base import plan_leaving
from stacktool.submit.hooks import orig_updates, pushed_by, run_hooks
from stacktool.submit.looks import Looks
from stacktool.submit.opening import Opening, plan_opening
from stacktool.submit.options import SubmitOptions
from stacktool.submit.outcome import Submitted
from stacktool.submit.revision_source import RevisionSource
from stacktool.submit.revisions import with_revisions
from stacktool.submit.selection import select_depths
from stacktool.submit.triage import Triage, triage
from stacktool.submit.update_notes import UpdateNotes
from stacktool.submit.updating import Updating, plan_first_lists, plan_updating


class Submission:
    """What must be remembered from one round to the next."""

    def __init__(
        self, context: Context, options: SubmitOptions, looks: Looks, confirm: Callable[[str], bool]
    ) -> None:
        self._context = context
        self._options = options
        self._confirm = confirm
        self._looks = looks
        self._journal = looks.journal
        self._applier = Applier(context, "submit", self._journal)
        self._start: Head | None = None
        self._depths = frozenset[int]()
        self._forced_heads = frozenset[str]()
        self._config = Config()
        self._source = RevisionSource(context, self._config)
        self._update_notes = UpdateNotes(context, options)
        self._hooks_are_due = options.verify
        self._created: set[int] = set()
        self._updated: set[int] = set()
        self._dropped: dict[int, Summary] = {}
        self._notes: dict[str, None] = {}

    def carry_out(self) -> Submitted:
        if self._options.dry_run:
            return self._rehearse()
        return until_settled(self._context, self._run)

    def _run(self) -> Submitted:
        plan = self._look()
        plan = self._after(plan, self._plan_reopening(plan))
        if plan.to_open:
            self._ask_if_many(plan)
            if groundwork := plan.groundwork:
                self._update(groundwork)
                plan = self._look()
            plan = self._open(plan)
        if behind := [c for c in plan.submitted if not (c.pull and c.pull.is_open and c.branches)]:
            raise UnsettledError(f"GitHub does not show an open PR for {behind[0].name} yet.")
        plan = self._after(plan, self._plan_leaving(plan))
        plan = self._after(plan, plan_first_lists(self._context, plan))
        if self._hooks_are_due and self._source.publishes(plan) and orig_updates(plan):
            self._run_hooks(plan, [])
        if self._source.publish(plan) or self._source.links:
            plan = self._triage(plan.snapshot)
        updating = self._update(plan)
        numbers = [change.pull.number for change in plan.snapshot.changes if change.pull]
        self._journal.record_stack(plan.snapshot.stack.head.ref, numbers)
        self._remember_tips(plan, updating.steps)
        chain = [change.pull.number for change in plan.to_update if change.pull]
        if plan.layout is Layout.DIRECT and (
            note := self._applier.unstacker.restack(plan.snapshot.repository, chain)
        ):
            self._notes[note] = None
        return self._result(plan, updating)

    def _rehearse(self) -> Submitted:
        plan = self._look()
        elsewhere = self._source.publish(plan)
        writer = CommitWriter(self._context.clone, rehearsal=True)
        reopening = self._plan_reopening(plan)
        converting = [*self._plan_leaving(plan), *plan_first_lists(self._context, plan)]
        if plan.groundwork:
            updating = self._plan_updating(plan, writer, {})
            opening = plan_opening(self._context, plan, writer, updating.versions)
            planned = [*reopening, *updating.steps, *opening.steps, *converting]
        else:
            opening = plan_opening(self._context, plan, writer, {})
            updating = self._plan_updating(plan, writer, opening.versions)
            planned = [*reopening, *opening.steps, *converting, *updating.steps]
        result = self._result(plan, updating, opening, planned)
        return replace(result, planned_in_words=(*notes.greetings_to_come(plan), *elsewhere))

    def _open(self, plan: Triage) -> Triage:
        self._looks.expect_opening()
        writer, earlier = CommitWriter(self._context.clone), dict(self._applier.opened)
        planned = plan_opening(self._context, plan, writer, {}).steps
        self._apply(plan, planned, writer)
        opened = {s: pull for s, pull in self._applier.opened.items() if earlier.get(s) is not pull}
        pushed = {update.branch: update.new for update in pushed_by(planned)}
        self._looks.learn(opened, pushed, plan.snapshot.stack.trunk.name)
        return self._look()

    def _update(self, plan: Triage) -> Updating:
        writer = CommitWriter(self._context.clone)
        updating = self._plan_updating(plan, writer, {})
        self._apply(plan, updating.steps, writer)
        return updating

    def _after(self, plan: Triage, planned: Sequence[Step]) -> Triage:
        """A round that makes no commits, if there is anything to do in it."""
        if not planned:
            return plan
        self._apply(plan, planned, CommitWriter(self._context.clone))
        return self._look()

    def _look(self) -> Triage:
        snapshot = self._looks.next(self._applier.opened)
        head = snapshot.stack.head
        if self._start is None:
            self._begin(snapshot)
        elif head != Head(self._applier.head_now or self._start.oid, self._start.ref):
            raise head_moved(self._start)
        plan = self._triage(snapshot)
        self._source.check(plan, has_opened=bool(self._applier.opened))
        return plan

    def _triage(self, snapshot: Stack) -> Triage:
        snapshot = with_revisions(snapshot, self._config, self._depths, self._source.links)
        note_for = partial(self._update_notes.of, snapshot.stack.trunk)
        plan = triage(self._context, snapshot, self._options, self._depths, note_for)
        self._notes |= dict.fromkeys([*notes.about_copies(plan), *notes.about_new_trunks(plan)])
        return replace(plan, forced_heads=self._forced_heads)

    def _begin(self, snapshot: Stack) -> None:
        """Settle what later looks must not see differently."""
        self._start = snapshot.stack.head
        self._depths = select_depths(self._context, snapshot, self._options)
        if self._options.push_unchanged:
            linked = (change.branches for change in snapshot.changes if change.tracking.link)
            self._forced_heads = frozenset(b.head.oid for b in linked if b and b.head)
        clone, trunk = self._context.clone, snapshot.stack.trunk
        self._config, problems = policy.usable_trunk_config(clone, trunk)
        self._source = RevisionSource(self._context, self._config)
        self._notes |= dict.fromkeys(problems)

    def _plan_reopening(self, plan: Triage) -> list[Step]:
        """First, since GitHub will not reopen a PR whose branches have moved."""
        closed = tuple(c.pull for c in plan.to_update if c.pull and not c.pull.is_open)
        self._updated |= {pull.number for pull in closed}
        return [steps.ReopenPulls(closed)] if closed else []

    def _plan_leaving(self, plan: Triage) -> list[Step]:
        if leaving := plan_leaving(self._context, plan):
            self._updated |= {
                c.pull.number for c in plan.to_update if c.pull and c.layout is not plan.layout
            }
        return leaving

    def _plan_updating(
        self, plan: Triage, writer: CommitWriter, opened: Mapping[str, NewVersion]
    ) -> Updating:
        updating = plan_updating(self._context, plan, writer, opened)
        self._created |= {c.pull.number for c in plan.to_update if c.pull and not c.tracking.link}
        self._updated |= updating.updated | self._source.updated
        self._dropped |= {p.number: Summary.of_pull(p) for p in updating.departures.dropped}
        self._notes |= dict.fromkeys(
            notes.about_departures(updating.departures, plan.snapshot.elsewhere)
        )
        return updating

    def _ask_if_many(self, plan: Triage) -> None:
        count = sum(change.change_trailer is None for change in plan.to_open)
        what = f"This would open {count} pull requests for {plan.snapshot.stack.trunk.name}."
        if count > limits.NEW_PULLS_UNASKED and not self._confirm(what):
            raise RefusedError(
                f"{what} More than {limits.NEW_PULLS_UNASKED} usually means a wrong base.",
                f"{BASE_HINT} To go ahead, add --yes.",
            )

    def _apply(self, plan: Triage, planned: Sequence[Step], writer: CommitWriter) -> None:
        writer.flush()
        if self._hooks_are_due and any(not isinstance(s, steps.SettleAttempts) for s in planned):
            self._run_hooks(plan, planned)
        self._applier.apply(plan.snapshot.repository, planned)

    def _run_hooks(self, plan: Triage, planned: Sequence[Step]) -> None:
        self._hooks_are_due = False
        run_hooks(self._context, plan, planned)

    def _remember_tips(self, plan: Triage, applied: Sequence[Step]) -> None:
        """A narrow fetch refspec would leave these commits to the garbage collector."""
        tips = plan.snapshot.tips | {u.branch: u.new for u in pushed_by(applied)}
        refs = {self._context.tracking_ref(branch): oid for branch, oid in tips.items() if oid}
        self._context.clone.remember_refs(refs)

    def _result(
        self,
        plan: Triage,
        updating: Updating,
        opening: Opening | None = None,
        planned: Sequence[Step] = (),
    ) -> Submitted:
        opened = opening.versions if opening else {}
        versions = opened | updating.versions
        changes, below, trunk = [], None, plan.snapshot.stack.trunk.name
        for change in plan.snapshot.changes:
            oid = change.commit.oid
            now = None if self._options.dry_run else updating.commits[oid]
            summary = Summary.of(change, self._context.remote.repo, now)
            if version := versions.get(oid):
                # In a dry run, a new PR may yet be parked.
                base = (
                    plan.layout.base_of(version.slot, below, trunk)
                    if oid in opened
                    else version.target
                )
                summary = replace(summary, head=version.slot.head, base=base)
            below = below if change.is_empty else Slot.of_head(summary.head or "")
            changes.append(ReportRow(summary, self._action(plan, change), plan.skipped.get(oid)))
        said = [
            *notes.about_commits(plan, self._created | self._updated),
            *notes.about_texts(updating.texts | self._applier.texts),
            *self._applier.declined,
            *self._notes,
            *self._source.notes,
            *self._update_notes.problems,
        ]
        options = self._options
        if (options.reviewers or options.labels or options.draft) and not (self._created or opened):
            said.append("--reviewer, --label and --draft apply to new PRs, and there are none.")
        report = Report(tuple(changes), tuple(dict.fromkeys(said)))
        dropped = tuple(self._dropped.values())
        return Submitted(report, trunk, dropped, tuple(planned), self._config)

    def _action(self, plan: Triage, change: Change) -> str:
        if change.number in self._updated - self._created:
            return "updated"
        if change.commit.oid in plan.skipped:
            return "skipped"
        return "created" if not change.pull or change.number in self._created else "unchanged"
