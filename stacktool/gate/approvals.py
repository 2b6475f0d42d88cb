"""Which reviews count. GitHub cannot say: its rules do not guard a PR into `gh/USER/N/base`."""

from contextlib import suppress
from dataclasses import dataclass

from stacktool.errors import OldGitError, UnsettledError
from stacktool.git import diffs, history, objects
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.layout import branch_user
from stacktool.model.pull import BaseMove, Feedback, Review
from stacktool.repo.arrivals import is_same_change
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposals import Proposal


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
    def __init__(self, context: Context, trunk: Trunk, merger: Merger) -> None:
        self._context = context
        self._clone = context.clone
        self._trunk = trunk
        self._merger = merger

    def standing(self, proposal: Proposal, feedback: Feedback) -> Standing:
        reviews = feedback.reviews
        return Standing(
            tuple(self._weigh(proposal, review) for review in reviews if review.approves),
            tuple(_name(review) for review in reviews if review.by_writer and not review.approves),
        )

    def _weigh(self, proposal: Proposal, review: Review) -> Approval:
        who = _name(review), review.by_writer
        if not all(self._is_by_land(proposal, move) for move in review.later_moves):
            return Approval(*who, is_void=True)
        then, now = self._diff_seen(proposal, review), proposal.trees
        if then is None or now is None:
            return Approval(*who, is_stale=True)
        if is_same_change(self._context, self._merger, then, now):
            return Approval(*who)
        return Approval(*who, is_stale=True, changed=self._changed_files(then, now))

    def _is_by_land(self, proposal: Proposal, move: BaseMove) -> bool:
        """The mark can be forged, so the diff is still taken from the base of that time."""
        slot = proposal.pull.slot
        return (
            slot is not None
            and {move.old, move.new} == {slot.base, self._trunk.name}
            and move.actor in {branch_user(login) for login in proposal.preparers}
        )

    def _diff_seen(self, proposal: Proposal, review: Review) -> TreePair | None:
        branches, head = proposal.branches, review.commit
        base_then = review.later_moves[0].old if review.later_moves else proposal.pull.base
        base = branches.base if branches and base_then == branches.slot.base else None
        if head == proposal.head.oid and (base or not branches):
            return proposal.trees
        if head is None or not self._has(proposal, head):
            return None
        if start := history.merge_base(self._clone, base.oid if base else self._trunk.tip, head):
            commits = objects.read_commits(self._clone, [start, head])
            return commits[start].tree, commits[head].tree
        return None

    def _has(self, proposal: Proposal, oid: str) -> bool:
        """GitHub keeps a head that was forced away, for a while."""
        if any(commit.oid == oid for commit in proposal.history):
            return True
        if not objects.present(self._clone, [oid]):
            try:
                self._context.transport.fetch([oid])
            except UnsettledError as error:
                if "not our ref" not in error.message:
                    raise
                return False
        return True

    def _changed_files(self, then: TreePair, now: TreePair) -> tuple[str, ...]:
        with suppress(OldGitError):
            since = self._merger.replay(*then, now[0]).tree, now[1]
            return tuple(diffs.changed_paths(self._clone, [since])[since])
        return ()


def _name(review: Review) -> str:
    return review.author or "a deleted user"
