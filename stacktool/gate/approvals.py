"""Which reviews count. GitHub cannot say: its rules do not guard a PR into `gh/USER/N/base`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import RemoteChange
from stacktool.context import Context
from stacktool.errors import OldGitError
from stacktool.gate.approved_diff import recorded_start
from stacktool.git import diffs, history, objects
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.pulls.pull import Feedback, Repository
from stacktool.model.pulls.timeline import BaseMove, Review
from stacktool.model.reverts.note import RevertNote


@dataclass(frozen=True)
class Approval:
    """One reviewer's approval, and whether it still covers the diff."""

    login: str
    by_writer: bool
    is_void: bool = False  # what was approved can no longer be told
    is_stale: bool = False
    changed: tuple[str, ...] = ()  # the files in which the diff has changed since

    def counts(self, keeps_stale: bool) -> bool:
        return not self.is_void and (keeps_stale or not self.is_stale)


@dataclass(frozen=True)
class ReviewState:
    """Reviewers by what their latest review means today."""

    approvals: tuple[Approval, ...] = ()
    requested_changes: tuple[str, ...] = ()
    self_approved: tuple[str, ...] = ()  # they approved what the bot opened for them

    @property
    def approved(self) -> tuple[str, ...]:
        return tuple(a.login for a in self.approvals if a.by_writer and a.counts(False))

    @property
    def approved_earlier(self) -> tuple[str, ...]:
        return tuple(a.login for a in self.approvals if a.by_writer and not a.counts(False))

    @property
    def approved_without_access(self) -> tuple[str, ...]:
        return tuple(a.login for a in self.approvals if not a.by_writer)


class Reviews:
    """Compares what each reviewer approved with what the PR shows now."""

    def __init__(
        self, context: Context, repository: Repository, trunk: Trunk, merger: Merger
    ) -> None:
        self._repository = repository
        self._context = context
        self._clone = context.clone
        self._trunk = trunk
        self._merger = merger
        self._merely_rebased: set[tuple[int, str]] = set()

    def compare_all(self, reviewed: Iterable[tuple[RemoteChange, Feedback]]) -> None:
        """Settles the usual case in one process, a stack that was rebased after its approval."""
        versions = {
            (remote_change.number, review.commit): (then, remote_change.trees)
            for remote_change, feedback in reviewed
            for review in feedback.reviews
            if review.approves and review.commit and not review.later_moves
            if remote_change.trees and (then := remote_change.diff_at(review.commit))
        }
        self._merely_rebased = diffs.same_diffs(self._clone, self._trunk.tip, versions)

    def review_state(self, remote_change: RemoteChange, feedback: Feedback) -> ReviewState:
        reviews = feedback.reviews
        approving = [review for review in reviews if review.approves]
        owners = _owners(remote_change) if approving else set()
        own = [review for review in approving if _name(review).lower() in owners]
        return ReviewState(
            tuple(self._weigh(remote_change, review) for review in approving if review not in own),
            tuple(_name(review) for review in reviews if review.by_writer and not review.approves),
            tuple(map(_name, own)),
        )

    def _weigh(self, remote_change: RemoteChange, review: Review) -> Approval:
        who, head, now = (_name(review), review.by_writer), review.commit, remote_change.trees
        if remote_change.has_changed_trunk_since(head):
            return Approval(*who, is_void=True, is_stale=True)
        if head is None or now is None or not self._has(remote_change, head):
            return Approval(*who, is_void=bool(review.later_moves), is_stale=True)
        if (
            head == remote_change.head.oid
            and not review.later_moves
            and remote_change.shows_own_diff
        ):
            return Approval(*who)
        if not review.later_moves and (remote_change.number, head) in self._merely_rebased:
            return Approval(*who)
        if (start := self._start(remote_change, head, review.later_moves)) is None:
            return Approval(*who, is_void=bool(review.later_moves), is_stale=True)
        commits = objects.read_commits(self._clone, [start, head])
        then = commits[start].tree, commits[head].tree
        if diffs.same_diff(self._clone, self._trunk.tip, then, now):
            return Approval(*who)
        return Approval(*who, is_stale=True, changed=self._changed_files(then, now))

    def _start(
        self, remote_change: RemoteChange, head: str, moves: Sequence[BaseMove]
    ) -> str | None:
        """The merge base at the time of the review, if that can still be told."""
        pull, trunk = remote_change.pull, self._trunk
        if not moves:
            base = trunk.tip if pull.base == trunk.name else remote_change.base_tip
            return base and history.merge_base(self._clone, base, head)
        # These are the ways that `land` points a PR, and it leaves a record when it does.
        usual = {trunk.name, pull.slot and pull.slot.base}
        if not all(move.new and move.new in usual for move in moves):
            return None
        if moves[0].old == trunk.name and remote_change.preparers:
            return history.merge_base(self._clone, trunk.tip, head)
        return recorded_start(self._context, self._repository, pull, head)

    def _has(self, remote_change: RemoteChange, oid: str) -> bool:
        """GitHub keeps a head that was forced away, for a while."""
        if any(commit.oid == oid for commit in remote_change.history):
            return True
        is_here = bool(objects.present(self._clone, [oid]))
        return is_here or self._context.transport.fetch_if_kept([oid])

    def _changed_files(self, then: TreePair, now: TreePair) -> tuple[str, ...]:
        with suppress(OldGitError):
            since = self._merger.replay(*then, now[0]).tree, now[1]
            return tuple(diffs.changed_paths(self._clone, [since])[since])
        return ()


def _owners(remote_change: RemoteChange) -> set[str]:
    """GitHub stops only a PR's opener from approving it, and that may be the bot."""
    notes = (RevertNote.of(commit.message) for commit in remote_change.history)
    return {name.lower() for note in notes if note and note.asking for name in note.asking.owners}


def _name(review: Review) -> str:
    return review.author or "a deleted user"
