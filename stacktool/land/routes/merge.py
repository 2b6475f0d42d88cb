"""The route for a trunk that takes only pull requests: GitHub squashes them, one at a time."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.changes.change import Branches
from stacktool.context import Context
from stacktool.errors import ConfigError, UnsettledError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.land.comments import waiver_remarks
from stacktool.land.message import MessageBuilder
from stacktool.land.options import LandOptions
from stacktool.land.outcome import UnfinishedError
from stacktool.land.retarget import retargeting
from stacktool.land.routes.choose import MERGE, RoutePlan
from stacktool.model.commits.landing_note import Preparation
from stacktool.model.pulls.layout import POISON
from stacktool.model.pulls.pull import Merge
from stacktool.plan import steps
from stacktool.plan.apply import Step


class ByMerge:
    name = MERGE

    def __init__(self, context: Context, options: LandOptions) -> None:
        self._context = context
        self._options = options
        self._updated_heads: set[str] = set()
        self._queued_heads: set[str] = set()
        self._missed_heads: set[str] = set()

    def plan(
        self,
        stack_verdict: StackVerdict,
        verdicts: Sequence[PullVerdict],
        wordings: Sequence[MessageBuilder],
    ) -> RoutePlan:
        verdict, trunk, rules = verdicts[0], stack_verdict.trunk, stack_verdict.rules
        remote_change, head = verdict.remote_change, verdict.remote_change.head.oid
        if not (rules.allows_squash or rules.has_queue):
            raise ConfigError(
                f"{trunk.name} takes only pull requests, and squash merging is turned off.",
                'Allow it in the settings of the repository, or set land.via = "push".',
            )
        if remote_change.branches and not rules.queue_squashes:
            # A head's history has its synthetic commits, and in the direct layout other PRs' heads.
            raise ConfigError(
                f"The merge queue of {trunk.name} does not squash, so it would put the whole "
                f"history of #{verdict.number} there.",
                "Ask an admin to set its merge method to squash.",
            )
        is_behind = remote_change.fork is None or remote_change.fork.oid != trunk.tip
        must_catch_up = is_behind and rules.up_to_date and not rules.has_queue
        if remote_change.branches:
            if preparing := self._prepare(
                stack_verdict, verdict, remote_change.branches, must_catch_up
            ):
                return RoutePlan(preparing)
            # Sooner, the PR would show the changes below it and draw in their code owners.
            if verdict.pull.head_oid != head:
                return RoutePlan(waits_for=f"GitHub to notice the push to #{verdict.number}")
            if verdict.pull.base != trunk.name:
                reviews = verdict.feedback.reviews if verdict.feedback else ()
                return RoutePlan(
                    retargeting(
                        self._context, stack_verdict, verdict.pull, remote_change.base_tip, reviews
                    )
                )
        elif must_catch_up:
            asking = [] if head in self._updated_heads else [steps.UpdateBranch(verdict.pull, head)]
            return RoutePlan(asking, waits_for=f"GitHub to bring #{verdict.number} up to date")
        if verdict.blockers:
            return RoutePlan(waits_for=f"#{verdict.number}: {verdict.blockers[0].words}")
        if rules.has_queue and self._is_queued(stack_verdict, verdict):
            return RoutePlan(waits_for=f"#{verdict.number} in the merge queue")
        message = wordings[0].message
        body = message.body(wordings[0].style)
        merge = Merge(
            verdict.pull,
            head,
            message.subject,
            body,
            rules.has_queue,
            verdict.checks.waives_required or head in self._options.unreviewed_heads,
        )
        # The queue writes its own message, so a waiver would otherwise leave no trace.
        remarks = waiver_remarks(stack_verdict, verdict, message.waivers) if rules.has_queue else ()
        return RoutePlan([*([steps.PostOnce(remarks)] if remarks else []), steps.MergePull(merge)])

    def applied(self, step: Step) -> None:
        if isinstance(step, steps.UpdateBranch):
            self._updated_heads.add(step.head)
        elif isinstance(step, steps.MergePull) and step.merge.by_queue:
            self._queued_heads.add(step.merge.head)

    def _is_queued(self, stack_verdict: StackVerdict, verdict: PullVerdict) -> bool:
        head = verdict.remote_change.head.oid
        if self._context.github.is_queued(stack_verdict.repository.id, verdict.number):
            self._queued_heads.add(head)
            return True
        if head not in self._queued_heads:
            return False
        if head not in self._missed_heads:  # It may have been merged since we looked.
            self._missed_heads.add(head)
            raise UnsettledError(f"#{verdict.number} has left the merge queue.")
        raise UnfinishedError(
            f"The merge queue let #{verdict.number} go without merging it.",
            f"See why at {verdict.pull.url}, then run the same command again.",
        )

    def _prepare(
        self,
        stack_verdict: StackVerdict,
        verdict: PullVerdict,
        branches: Branches,
        must_catch_up: bool,
    ) -> list[Step]:
        """The PR must show the same diff against the trunk as against its own base."""
        remote_change, trunk, slot = verdict.remote_change, stack_verdict.trunk, branches.slot
        base, head, orig = branches.base, remote_change.head, branches.orig
        assert orig and verdict.replayed and remote_change.trees
        lander = self._options.asker or stack_verdict.repository.viewer
        footer = f"\n\n{POISON}\n\n{Preparation(lander, remote_change.below)}\n"
        writer = CommitWriter(self._context.clone, rehearsal=self._options.dry_run)
        bases, heads = list[RefUpdate](), list[RefUpdate]()
        if (
            must_catch_up
            or remote_change.fork is None
            or remote_change.fork.tree != remote_change.trees[0]
        ):
            note, (before, after), below = (
                f"Catch up with {trunk.name}",
                verdict.replayed,
                trunk.tip,
            )
            if base:
                below = writer.create(
                    before, (base.oid, below), f"{note} (base update){footer}"
                ).oid
                bases.append(RefUpdate(slot.base, base.oid, below))
            new_head = writer.create(after, (head.oid, below), note + footer).oid
            # Its trailers stay, so that the author's next submit is not taken for a stale one.
            new_orig = writer.write(replace(orig, tree=after, parents=(trunk.tip,))).oid
            heads += [
                RefUpdate(slot.head, head.oid, new_head),
                RefUpdate(slot.orig, orig.oid, new_orig),
            ]
            if following := remote_change.next_tip:
                heads.append(RefUpdate(slot.next, following, new_head))
        elif base and verdict.pull.is_stacked and not remote_change.preparation:
            # A mark on the base alone moves no head, and so starts no check.
            marked = writer.create(base.tree, (base.oid,), f"Get ready to land{footer}")
            bases.append(RefUpdate(slot.base, base.oid, marked.oid))
        writer.flush()
        return [steps.Push((tuple(group),)) for group in (bases, heads) if group]


def retreat(verdict: PullVerdict) -> list[Step]:
    """Point a PR back at its own base, since `submit` updates no other."""
    branches = verdict.remote_change.branches
    is_ours = (
        branches and branches.base and verdict.remote_change.preparers and verdict.pull.is_open
    )
    if branches and is_ours and not verdict.pull.is_stacked:
        return [steps.Retarget(verdict.pull, branches.slot.base)]
    return []
