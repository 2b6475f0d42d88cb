"""`submit`: look, plan and apply in rounds, until every commit has its pull request."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from stacktool.errors import RefusedError, UnsettledError
from stacktool.git import hooks
from stacktool.git.clone import Head, head_moved
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.model import limits
from stacktool.model.config import Config
from stacktool.model.layout import Slot
from stacktool.repo import policy, steps
from stacktool.repo.apply import Applier, until_settled
from stacktool.repo.change import Change
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.repo.local_stack import BASE_HINT
from stacktool.repo.lock import clone_lock
from stacktool.repo.snapshot import Scope, Snapshot, look
from stacktool.stack.submit import notes
from stacktool.stack.submit.opening import Opening, plan_opening
from stacktool.stack.submit.options import SubmitOptions
from stacktool.stack.submit.revisions import with_revisions
from stacktool.stack.submit.selection import select_depths
from stacktool.stack.submit.triage import Triage, triage
from stacktool.stack.submit.updating import Updating, plan_updating
from stacktool.stack.summary import Acted, Report, Summary


@dataclass(frozen=True)
class Submitted:
    report: Report
    trunk: str
    dropped: tuple[Summary, ...]
    planned: tuple[steps.Step, ...]  # only in a dry run
    config: Config  # the trunk's
    planned_elsewhere: tuple[str, ...] = ()  # in Phabricator, in words


def submit(context: Context, options: SubmitOptions, confirm: Callable[[str], bool]) -> Submitted:
    policy.check_local_config(context.clone)
    with clone_lock(context, "submit", options.dry_run):
        submission = _Submission(context, options, confirm)
        return submission.rehearse() if options.dry_run else until_settled(context, submission.run)


class _Submission:
    """What must be remembered from one round to the next."""

    def __init__(
        self, context: Context, options: SubmitOptions, confirm: Callable[[str], bool]
    ) -> None:
        self._context = context
        self._options = options
        self._confirm = confirm
        self._journal = Journal(context)
        self._applier = Applier(context, self._journal, "submit")
        self._start: Head | None = None
        self._depths = frozenset[int]()
        self._forced_heads = frozenset[str]()
        self._config = Config()
        self._published: dict[int, str] = {}
        self._hooks_are_due = options.verify
        self._created: set[int] = set()
        self._updated: set[int] = set()
        self._dropped: dict[int, Summary] = {}
        self._notes: dict[str, None] = {}

    def run(self) -> Submitted:
        plan = self._look()
        if reopening := self._plan_reopening(plan):
            self._apply(plan, reopening, CommitWriter(self._context.clone))
            plan = self._look()
        if plan.to_open:
            self._ask_if_many(plan)
            writer = CommitWriter(self._context.clone)
            self._apply(plan, plan_opening(self._context, plan, writer).steps, writer)
            plan = self._look()
        if behind := [c for c in plan.submitted if not (c.pull and c.pull.is_open and c.branches)]:
            raise UnsettledError(f"GitHub does not show an open PR for {behind[0].name} yet.")
        if self._publish(plan) or self._published:
            plan = self._triage(plan.snapshot)
        writer = CommitWriter(self._context.clone)
        updating = self._plan_updating(plan, writer)
        self._apply(plan, updating.steps, writer)
        numbers = [change.pull.number for change in plan.snapshot.changes if change.pull]
        self._journal.record_stack(plan.snapshot.stack.head.ref, numbers)
        self._remember_tips(plan, updating.steps)
        return self._result(plan, updating)

    def rehearse(self) -> Submitted:
        plan = self._look()
        elsewhere = self._publish(plan)
        writer = CommitWriter(self._context.clone, rehearsal=True)
        reopening = self._plan_reopening(plan)
        opening = plan_opening(self._context, plan, writer) if plan.to_open else Opening([], {})
        updating = self._plan_updating(plan, writer)
        result = self._result(
            plan, updating, opening, [*reopening, *opening.steps, *updating.steps]
        )
        return replace(result, planned_elsewhere=tuple(elsewhere))

    def _look(self) -> Triage:
        options = self._options
        scope = Scope(options.base, options.fetch, just_opened=self._applier.opened)
        snapshot = look(self._context, self._journal, scope)
        head = snapshot.stack.head
        if self._start is None:
            self._begin(snapshot)
        elif head != Head(self._applier.head_now or self._start.oid, self._start.ref):
            raise head_moved(self._start)
        plan = self._triage(snapshot)
        self._check_revision_source(plan)
        return plan

    def _triage(self, snapshot: Snapshot) -> Triage:
        snapshot = with_revisions(snapshot, self._config, self._depths, self._published)
        plan = triage(self._context, snapshot, self._options, self._depths)
        self._notes |= dict.fromkeys([*notes.about_copies(plan), *notes.about_new_trunks(plan)])
        return replace(plan, forced_heads=self._forced_heads)

    def _begin(self, snapshot: Snapshot) -> None:
        """Settle what later looks must not see differently."""
        self._start = snapshot.stack.head
        self._depths = select_depths(self._context, snapshot, self._options)
        if self._options.push_unchanged:
            linked = (change.branches for change in snapshot.changes if change.claim.link)
            self._forced_heads = frozenset(b.head.oid for b in linked if b and b.head)
        clone, trunk = self._context.clone, snapshot.stack.trunk
        self._config, problems = policy.usable_trunk_config(clone, trunk)
        self._notes |= dict.fromkeys(problems)

    def _publish(self, plan: Triage) -> list[str]:
        """Bring Phabricator's revisions into line. Returns what that takes, in words."""
        options, snapshot = self._options, plan.snapshot
        if not (self._config.uses_phabricator and plan.submitted):
            return []
        from stacktool.stack.phab.publish import publish

        if self._hooks_are_due and not options.dry_run and any(map(_orig_update, plan.to_update)):
            self._run_hooks(plan, [])
        published = publish(
            self._context,
            snapshot.stack.trunk,
            self._config,
            snapshot.changes,
            {change.commit.oid for change in plan.submitted},
            reviewers=options.reviewers,
            note=options.note,
            dry_run=options.dry_run,
        )
        self._published |= published.links
        self._updated |= published.updated
        self._notes |= dict.fromkeys(published.notes)
        return published.plan

    def _writes_before_publishing(self, plan: Triage) -> bool:
        return not self._applier.opened and not all(
            c.pull and c.pull.is_open for c in plan.submitted
        )

    def _check_revision_source(self, plan: Triage) -> None:
        if self._config.numbers_revisions:
            from stacktool.stack.submit.numbering import check_numbers_are_free

            check_numbers_are_free(self._context, plan)
        elif self._config.uses_phabricator and self._writes_before_publishing(plan):
            from stacktool.stack.phab.publish import check_access

            check_access(self._context, plan.snapshot.stack.trunk, self._config)

    def _plan_reopening(self, plan: Triage) -> list[steps.Step]:
        """First, since GitHub will not reopen a PR whose branches have moved."""
        closed = tuple(c.pull for c in plan.to_update if c.pull and not c.pull.is_open)
        self._updated |= {pull.number for pull in closed}
        return [steps.ReopenPulls(closed)] if closed else []

    def _plan_updating(self, plan: Triage, writer: CommitWriter) -> Updating:
        updating = plan_updating(self._context, plan, writer)
        self._created |= {c.pull.number for c in plan.to_update if c.pull and not c.claim.link}
        self._updated |= updating.updated
        self._dropped |= {p.number: Summary.of_pull(p) for p in updating.departures.dropped}
        self._notes |= dict.fromkeys(
            notes.about_departures(updating.departures, plan.snapshot.elsewhere)
        )
        return updating

    def _ask_if_many(self, plan: Triage) -> None:
        count = sum(change.stamp is None for change in plan.to_open)
        what = f"This would open {count} pull requests for {plan.snapshot.stack.trunk.name}."
        if count > limits.NEW_PULLS_UNASKED and not self._confirm(what):
            raise RefusedError(
                f"{what} More than {limits.NEW_PULLS_UNASKED} usually means a wrong base.",
                f"{BASE_HINT} To go ahead, add --yes.",
            )

    def _apply(self, plan: Triage, planned: Sequence[steps.Step], writer: CommitWriter) -> None:
        writer.flush()
        if self._hooks_are_due and any(not isinstance(s, steps.SettleAttempts) for s in planned):
            self._run_hooks(plan, _pushed(planned))
        self._applier.apply(plan.snapshot.repository, planned)

    def _run_hooks(self, plan: Triage, updates: list[RefUpdate]) -> None:
        """Once for the whole submit, so pre-push also hears of what later rounds will push."""
        clone, remote, relay = (
            self._context.clone,
            self._context.remote,
            self._context.progress.relay,
        )
        stack, self._hooks_are_due = plan.snapshot.stack, False
        later = (_orig_update(change) for change in plan.to_update)
        planned = {update.branch for update in updates}
        updates = updates + [u for u in later if u and u.branch not in planned]
        trunk = f"{remote.name}/{stack.trunk.name}"
        has_run = hooks.run_hook(clone, "pre-ghstack", [trunk, stack.head.oid], relay)
        if updates:
            pushes = hooks.pre_push_input(updates)
            has_run |= hooks.run_hook(
                clone, "pre-push", [remote.name, remote.push_url], relay, pushes
            )
        if has_run and clone.head() != stack.head:
            raise head_moved(stack.head)

    def _remember_tips(self, plan: Triage, applied: Sequence[steps.Step]) -> None:
        """A narrow fetch refspec would leave these commits to the garbage collector."""
        tips = plan.snapshot.tips | {u.branch: u.new for u in _pushed(applied) if u.new}
        refs = {self._context.tracking_ref(branch): oid for branch, oid in tips.items()}
        self._context.clone.remember_refs(refs)

    def _result(
        self,
        plan: Triage,
        updating: Updating,
        opening: Opening | None = None,
        planned: Sequence[steps.Step] = (),
    ) -> Submitted:
        slots: dict[str, Slot] = opening.slots if opening else {}
        changes = []
        for change in plan.snapshot.changes:
            oid = change.commit.oid
            now = None if self._options.dry_run else updating.commits[oid]
            summary = Summary.of(change, self._context.remote.repo, now, slots.get(oid))
            changes.append(Acted(summary, self._action(plan, change), plan.skipped.get(oid)))
        said = [
            *notes.about_commits(plan, self._created | self._updated),
            *notes.about_texts(updating.texts | self._applier.texts),
            *self._applier.declined,
            *self._notes,
        ]
        options = self._options
        if (options.reviewers or options.labels or options.draft) and not (self._created or slots):
            said.append("--reviewer, --label and --draft apply to new PRs, and there are none.")
        report = Report(tuple(changes), tuple(dict.fromkeys(said)))
        trunk = plan.snapshot.stack.trunk.name
        dropped = tuple(self._dropped.values())
        return Submitted(report, trunk, dropped, tuple(planned), self._config)

    def _action(self, plan: Triage, change: Change) -> str:
        if change.number in self._updated - self._created:
            return "updated"
        if change.commit.oid in plan.skipped:
            return "skipped"
        return "created" if not change.pull or change.number in self._created else "unchanged"


def _pushed(planned: Sequence[steps.Step]) -> list[RefUpdate]:
    return [update for step in planned if isinstance(step, steps.Push) for update in step.updates]


def _orig_update(change: Change) -> RefUpdate | None:
    branches = change.branches
    if branches is None or (branches.orig and branches.orig.oid == change.commit.oid):
        return None
    return RefUpdate(
        branches.slot.orig, branches.orig.oid if branches.orig else None, change.commit.oid
    )
