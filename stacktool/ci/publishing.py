"""Telling people: a status for each lane and one comment on each PR, written only on a change."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stacktool.ci import other_checks
from stacktool.ci.board import Board
from stacktool.ci.comment import TOPIC, comment_text
from stacktool.ci.rows import Row
from stacktool.ci.scenes import ASKED_FOR, Scene
from stacktool.ci.subjects import Subject
from stacktool.ci.verdicts import Stage
from stacktool.github.statuses import Status, Statuses
from stacktool.model.lanes import STATUS_PREFIX
from stacktool.model.pull import Check, CheckState
from stacktool.repo.context import Context
from stacktool.repo.remarks import Remark, is_current, keep_current

_WORST_FIRST = ("failure", "pending", "success")


@dataclass(frozen=True)
class Publication:
    statuses: tuple[tuple[Subject, Status], ...] = ()
    remarks: tuple[Remark, ...] = ()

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

    def plan(self, board: Board) -> Publication:
        scene = board.scene
        statuses, remarks = [], []
        subjects = _public_subjects(scene)
        # Statuses belong to a commit, and anyone can open a second PR with the same head.
        ranked = sorted(subjects, key=lambda s: (bool(s.pull and s.pull.from_fork), s.number or 0))
        speakers = {subject.head: subject for subject in reversed(ranked)}
        for subject in subjects:
            if speakers[subject.head] is subject:
                new = self._new_statuses(board, subject)
                statuses += [(subject, status) for status in new]
            remark = self._remark(board, subject)
            if remark and not is_current(self._context, scene.repository, remark):
                remarks.append(remark)
        return Publication(tuple(statuses), tuple(remarks))

    def apply(self, board: Board, publication: Publication) -> None:
        context, repository = self._context, board.scene.repository
        context.progress.working("Posting results")
        statuses = [(subject.version.commit, status) for subject, status in publication.statuses]
        context.github.post_statuses(repository.id, statuses)
        keep_current(context, repository, publication.remarks)
        self.done += publication.words

    def tell_phabricator(self, board: Board) -> None:
        from stacktool.ci.harbormaster import send_results

        subjects = _public_subjects(board.scene)
        self.notes += send_results(self._context, board, subjects)

    def _new_statuses(self, board: Board, subject: Subject) -> Iterator[Status]:
        scene, rows = board.scene, board.rows_of(subject)
        posted = self._posted(scene, subject)
        for name in scene.policy.lanes:
            own = [row for row in rows if row.lane.name == name]
            if any(map(board.is_history, own)):
                continue
            status = _status(STATUS_PREFIX + name, own).fitted()
            before = posted.get(status.context.lower())
            # A lane that is skipped stays silent, unless something would wait for it for ever.
            is_due = own[0].verdict or before or status.context.lower() in self._needed(scene)
            if is_due and not (before and before.status[1:] == status[1:]):
                yield status

    def _posted(self, scene: Scene, subject: Subject) -> Statuses:
        if subject.pull:
            return scene.standings[subject.pull.number].statuses
        return self._context.github.statuses_on(scene.repository.id, subject.version.commit)

    def _needed(self, scene: Scene) -> set[str]:
        """The checks that the trunk's rules ask for by name."""
        if self._required is None:
            rules = self._context.github.trunk_rules(scene.repository.id, scene.trunk.name)
            by_path = (name for rule in scene.config.path_rules for name in rule.checks)
            self._required = {n.lower() for n in (*(c.name for c in rules.checks), *by_path)}
        return self._required

    def _remark(self, board: Board, subject: Subject) -> Remark | None:
        scene, rows = board.scene, board.rows_of(subject)
        if (pull := subject.pull) is None:
            return None
        if scene.policy.no_comment_label.lower() in scene.labels(subject):
            return Remark(pull, TOPIC, "")
        context, repo = self._context, scene.repository.id
        checks = other_checks.all_on(context, board, subject, self._awaiting_approval)
        at_base = []
        if subject.base and any(check.state is CheckState.FAILED for check in checks):
            base = context.github.feedback(repo, {pull.number: subject.base.commit})[pull.number]
            at_base = [check.name for check in base.checks_in(CheckState.FAILED)]
        return Remark(pull, TOPIC, comment_text(subject, rows, checks, at_base))


def _public_subjects(scene: Scene) -> list[Subject]:
    """A trial says nothing in public, where it could be taken for the real thing."""
    return [] if scene.choice.config_from_pr else [s for s in scene.subjects if s.head]


def _status(context: str, rows: Sequence[Row]) -> Status:
    """The worst of a lane's cells."""
    worst = min(rows, key=lambda row: _WORST_FIRST.index(_state(row)))
    words = worst.reason if worst.verdict else f"skipped: {worst.reason}"
    if len(rows) > 1:
        words = f"{sum(row.is_satisfied for row in rows)} of {len(rows)}; {worst.title}: {words}"
    if worst.selection.was_asked_for and not worst.selection.is_a_need:
        words = ASKED_FOR + words
    return Status(context, _state(worst), words, worst.last.url if worst.last else None)


def _state(row: Row) -> str:
    if row.verdict is None:
        return "pending" if row.selection.is_put_off else "success"
    if row.is_satisfied or (row.lane.is_unstable and not row.is_under_way):
        return "success"
    if row.stage is Stage.EMULATED:
        return "pending" if row.is_required else "success"
    return "pending" if row.is_under_way else "failure"
