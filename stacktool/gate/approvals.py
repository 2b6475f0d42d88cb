"""Which reviews count. GitHub cannot say: its rules do not guard a PR into `gh/USER/N/base`."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from stacktool.errors import OldGitError
from stacktool.gate.starts import recorded_start
from stacktool.git import diffs, history, objects
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.pull import BaseMove, Feedback, Repository, Review
from stacktool.model.revert_note import RevertNote
from stacktool.repo.arrivals import is_same_change
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposal import Proposal


@dataclass(frozen=True)
class Approval:
    login: str
    by_writer: bool
    is_void: bool = False  # what was approved can no longer be told
    is_stale: bool = False
    changed: tuple[str, ...] = ()  # the files in which the diff has changed since

    def counts(self, keeps_stale: bool) -> bool:
        return not self.is_void and (keeps_stale or not self.is_stale)


@dataclass(frozen=True)
class Standing:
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
    def __init__(
        self, context: Context, repository: Repository, trunk: Trunk, merger: Merger
    ) -> None:
        self._repository = repository
        self._context = context
        self._clone = context.clone
        self._trunk = trunk
        self._merger = merger
        self._merely_rebased: set[tuple[int, str]] = set()

    def compare_all(self, reviewed: Iterable[tuple[Proposal, Feedback]]) -> None:
        """Settles the usual case in one process, a stack that was rebased after its approval."""
        versions = {
            (proposal.number, review.commit): (then, proposal.trees)
            for proposal, feedback in reviewed
            for review in feedback.reviews
            if review.approves and review.commit and not review.later_moves
            if proposal.trees and (then := proposal.diff_at(review.commit))
        }
        self._merely_rebased = diffs.same_changes(self._clone, versions)

    def standing(self, proposal: Proposal, feedback: Feedback) -> Standing:
        reviews = feedback.reviews
        approving = [review for review in reviews if review.approves]
        owners = _owners(proposal) if approving else set()
        own = [review for review in approving if _name(review).lower() in owners]
        return Standing(
            tuple(self._weigh(proposal, review) for review in approving if review not in own),
            tuple(_name(review) for review in reviews if review.by_writer and not review.approves),
            tuple(map(_name, own)),
        )

    def _weigh(self, proposal: Proposal, review: Review) -> Approval:
        who, head, now = (_name(review), review.by_writer), review.commit, proposal.trees
        if head is None or now is None or not self._has(proposal, head):
            return Approval(*who, is_void=bool(review.later_moves), is_stale=True)
        if head == proposal.head.oid and not review.later_moves and proposal.shows_own_diff:
            return Approval(*who)
        if not review.later_moves and (proposal.number, head) in self._merely_rebased:
            return Approval(*who)
        if (start := self._start(proposal, head, review.later_moves)) is None:
            return Approval(*who, is_void=bool(review.later_moves), is_stale=True)
        commits = objects.read_commits(self._clone, [start, head])
        then = commits[start].tree, commits[head].tree
        if is_same_change(self._context, self._merger, then, now):
            return Approval(*who)
        return Approval(*who, is_stale=True, changed=self._changed_files(then, now))

    def _start(self, proposal: Proposal, head: str, moves: Sequence[BaseMove]) -> str | None:
        """The merge base at the time of the review, if that can still be told."""
        pull, trunk = proposal.pull, self._trunk
        if not moves:
            base = trunk.tip if pull.base == trunk.name else proposal.base_tip
            return base and history.merge_base(self._clone, base, head)
        # These are the ways that `land` points a PR, and it leaves a record when it does.
        usual = {trunk.name, pull.slot and pull.slot.base}
        if not all(move.new and move.new in usual for move in moves):
            return None
        if moves[0].old == trunk.name and proposal.preparers:
            return history.merge_base(self._clone, trunk.tip, head)
        return recorded_start(self._context, self._repository, pull, head)

    def _has(self, proposal: Proposal, oid: str) -> bool:
        """GitHub keeps a head that was forced away, for a while."""
        if any(commit.oid == oid for commit in proposal.history):
            return True
        is_here = bool(objects.present(self._clone, [oid]))
        return is_here or self._context.transport.fetch_if_kept([oid])

    def _changed_files(self, then: TreePair, now: TreePair) -> tuple[str, ...]:
        with suppress(OldGitError):
            since = self._merger.replay(*then, now[0]).tree, now[1]
            return tuple(diffs.changed_paths(self._clone, [since])[since])
        return ()


def _owners(proposal: Proposal) -> set[str]:
    """GitHub stops only a PR's opener from approving it, and that may be the bot."""
    notes = (RevertNote.of(commit.message) for commit in proposal.history)
    return {name.lower() for note in notes if note and note.asking for name in note.asking.owners}


def _name(review: Review) -> str:
    return review.author or "a deleted user"
