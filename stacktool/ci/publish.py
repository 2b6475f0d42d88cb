"""Telling people: a status for each lane and one comment on each PR, written only on a change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stacktool.changes.comments import MarkedComment, is_current
from stacktool.ci import other_checks
from stacktool.ci.changes import TestedTree
from stacktool.ci.comment import TOPIC, comment_text
from stacktool.ci.job_table import JobTable
from stacktool.ci.rows import JobRow
from stacktool.ci.test_plan import ASKED_FOR, TestPlan
from stacktool.ci.verdicts import JobStage
from stacktool.context import Context
from stacktool.github.statuses import CommitStatus, Statuses
from stacktool.model.pulls.pull import Check, CheckState
from stacktool.model.settings.lanes import STATUS_PREFIX
from stacktool.plan.comments import keep_current

_WORST_FIRST = ("failure", "pending", "success")


@dataclass(frozen=True)
class Publication:
    statuses: tuple[tuple[TestedTree, CommitStatus], ...] = ()
    remarks: tuple[MarkedComment, ...] = ()

    @property
    def words(self) -> list[str]:
        return [
            *(f"post {status.context} on {subject.name}" for subject, status in self.statuses),
            *(f"update the comment on #{remark.pull.number}" for remark in self.remarks),
        ]


class Publisher:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._required: set[str] | None = None
        self._awaiting_approval: dict[str, list[Check]] = {}
        self.done: list[str] = []
        self.notes: list[str] = []

    def forget(self) -> None:
        """After time has passed."""
        self._awaiting_approval.clear()

    def plan(self, job_table: JobTable) -> Publication:
        test_plan = job_table.test_plan
        statuses, remarks = [], []
        subjects = _public_subjects(test_plan)
        # Statuses belong to a commit, and anyone can open a second PR with the same head.
        ranked = sorted(subjects, key=lambda s: (bool(s.pull and s.pull.from_fork), s.number or 0))
        speakers = {subject.head: subject for subject in reversed(ranked)}
        for subject in subjects:
            if speakers[subject.head] is subject:
                new = self._new_statuses(job_table, subject)
                statuses += [(subject, status) for status in new]
            remark = self._remark(job_table, subject)
            if remark and not is_current(self._context, test_plan.repository, remark):
                remarks.append(remark)
        return Publication(tuple(statuses), tuple(remarks))

    def apply(self, job_table: JobTable, publication: Publication) -> None:
        context, repository = self._context, job_table.test_plan.repository
        context.progress.working("Posting results")
        statuses = [(subject.version.commit, status) for subject, status in publication.statuses]
        context.github.post_statuses(repository.id, statuses)
        keep_current(context, repository, publication.remarks)
        self.done += publication.words

    def tell_phabricator(self, job_table: JobTable) -> None:
        from stacktool.ci.harbormaster import send_results

        subjects = _public_subjects(job_table.test_plan)
        self.notes += send_results(self._context, job_table, subjects)

    def _new_statuses(self, job_table: JobTable, subject: TestedTree) -> Iterator[CommitStatus]:
        test_plan, rows = job_table.test_plan, job_table.rows_of(subject)
        posted = self._posted(test_plan, subject)
        for name in test_plan.policy.lanes:
            own = [row for row in rows if row.lane.name == name]
            if any(map(job_table.is_history, own)):
                continue
            status = _status(STATUS_PREFIX + name, own).fitted()
            before = posted.get(status.context.lower())
            # A lane that is skipped stays silent, unless something would wait for it for ever.
            is_due = own[0].verdict or before or status.context.lower() in self._needed(test_plan)
            if is_due and not (before and before.status[1:] == status[1:]):
                yield status

    def _posted(self, test_plan: TestPlan, subject: TestedTree) -> Statuses:
        if subject.pull:
            return test_plan.standings[subject.pull.number].statuses
        return self._context.github.statuses_on(test_plan.repository.id, subject.version.commit)

    def _needed(self, test_plan: TestPlan) -> set[str]:
        """The checks that the trunk's rules ask for by name."""
        if self._required is None:
            rules = self._context.github.trunk_rules(test_plan.repository.id, test_plan.trunk.name)
            by_path = (name for rule in test_plan.config.path_rules for name in rule.checks)
            self._required = {n.lower() for n in (*(c.name for c in rules.checks), *by_path)}
        return self._required

    def _remark(self, job_table: JobTable, subject: TestedTree) -> MarkedComment | None:
        test_plan, rows = job_table.test_plan, job_table.rows_of(subject)
        if (pull := subject.pull) is None:
            return None
        if test_plan.policy.no_comment_label.lower() in test_plan.labels(subject):
            return MarkedComment(pull, TOPIC, "")
        context, repo = self._context, test_plan.repository.id
        checks = other_checks.all_on(context, job_table, subject, self._awaiting_approval)
        at_base = []
        if subject.base and any(check.state is CheckState.FAILED for check in checks):
            base = context.github.feedback(repo, {pull.number: subject.base.commit})[pull.number]
            at_base = [check.name for check in base.checks_in(CheckState.FAILED)]
        return MarkedComment(pull, TOPIC, comment_text(subject, rows, checks, at_base))


def _public_subjects(test_plan: TestPlan) -> list[TestedTree]:
    """A trial says nothing in public, where it could be taken for the real thing."""
    return [] if test_plan.choice.config_from_pr else [s for s in test_plan.subjects if s.head]


def _status(context: str, rows: Sequence[JobRow]) -> CommitStatus:
    """The worst of a lane's cells."""
    worst = min(rows, key=lambda row: _WORST_FIRST.index(_state(row)))
    words = worst.reason if worst.verdict else f"skipped: {worst.reason}"
    if len(rows) > 1:
        words = f"{sum(row.is_satisfied for row in rows)} of {len(rows)}; {worst.title}: {words}"
    if worst.selection.was_asked_for and not worst.selection.is_a_need:
        words = ASKED_FOR + words
    return CommitStatus(context, _state(worst), words, worst.last.url if worst.last else None)


def _state(row: JobRow) -> str:
    if row.verdict is None:
        return "pending" if row.selection.is_put_off else "success"
    if row.is_satisfied or (row.lane.is_unstable and not row.is_under_way):
        return "success"
    if row.stage is JobStage.EMULATED:
        return "pending" if row.is_required else "success"
    return "pending" if row.is_under_way else "failure"
