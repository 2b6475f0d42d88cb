"""The route for a trunk that takes only pull requests: GitHub squashes them, one at a time."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.errors import ConfigError, UnsettledError
from stacktool.gate.inspection import Case, Inspection
from stacktool.git.transport import RefUpdate
from stacktool.git.writer import CommitWriter
from stacktool.land.options import LandOptions
from stacktool.land.outcome import UnfinishedError
from stacktool.land.remarks import waiver_remarks
from stacktool.land.retargeting import retargeting
from stacktool.land.routes import MERGE, Plan
from stacktool.land.wording import Wording
from stacktool.model.landing_note import Preparation
from stacktool.model.layout import POISON
from stacktool.model.pull import Merge
from stacktool.repo import steps
from stacktool.repo.change import Branches
from stacktool.repo.context import Context


class ByMerge:
    name = MERGE

    def __init__(self, context: Context, options: LandOptions) -> None:
        self._context = context
        self._options = options
        self._updated_heads: set[str] = set()
        self._queued_heads: set[str] = set()
        self._missed_heads: set[str] = set()

    def plan(
        self, inspection: Inspection, cases: Sequence[Case], wordings: Sequence[Wording]
    ) -> Plan:
        case, trunk, rules = cases[0], inspection.trunk, inspection.rules
        proposal, head = case.proposal, case.proposal.head.oid
        if not (rules.allows_squash or rules.has_queue):
            raise ConfigError(
                f"{trunk.name} takes only pull requests, and squash merging is turned off.",
                'Allow it in the settings of the repository, or set land.via = "push".',
            )
        if proposal.branches and not rules.queue_squashes:
            # A head's history has its synthetic commits, and in the direct layout other PRs' heads.
            raise ConfigError(
                f"The merge queue of {trunk.name} does not squash, so it would put the whole "
                f"history of #{case.number} there.",
                "Ask an admin to set its merge method to squash.",
            )
        is_behind = proposal.fork is None or proposal.fork.oid != trunk.tip
        must_catch_up = is_behind and rules.up_to_date and not rules.has_queue
        if proposal.branches:
            if preparing := self._prepare(inspection, case, proposal.branches, must_catch_up):
                return Plan(preparing)
            # Sooner, the PR would show the changes below it and draw in their code owners.
            if case.pull.head_oid != head:
                return Plan(waits_for=f"GitHub to notice the push to #{case.number}")
            if case.pull.base != trunk.name:
                reviews = case.feedback.reviews if case.feedback else ()
                return Plan(
                    retargeting(self._context, inspection, case.pull, proposal.base_tip, reviews)
                )
        elif must_catch_up:
            asking = [] if head in self._updated_heads else [steps.UpdateBranch(case.pull, head)]
            return Plan(asking, waits_for=f"GitHub to bring #{case.number} up to date")
        if case.blockers:
            return Plan(waits_for=f"#{case.number}: {case.blockers[0].words}")
        if rules.has_queue and self._is_queued(inspection, case):
            return Plan(waits_for=f"#{case.number} in the merge queue")
        message = wordings[0].message
        body = message.body(wordings[0].style)
        merge = Merge(
            case.pull,
            head,
            message.subject,
            body,
            rules.has_queue,
            case.checks.waives_required or head in self._options.unreviewed_heads,
        )
        # The queue writes its own message, so a waiver would otherwise leave no trace.
        remarks = waiver_remarks(inspection, case, message.waivers) if rules.has_queue else ()
        return Plan([*([steps.PostOnce(remarks)] if remarks else []), steps.MergePull(merge)])

    def applied(self, step: steps.Step) -> None:
        if isinstance(step, steps.UpdateBranch):
            self._updated_heads.add(step.head)
        elif isinstance(step, steps.MergePull) and step.merge.by_queue:
            self._queued_heads.add(step.merge.head)

    def _is_queued(self, inspection: Inspection, case: Case) -> bool:
        head = case.proposal.head.oid
        if self._context.github.is_queued(inspection.repository.id, case.number):
            self._queued_heads.add(head)
            return True
        if head not in self._queued_heads:
            return False
        if head not in self._missed_heads:  # It may have been merged since we looked.
            self._missed_heads.add(head)
            raise UnsettledError(f"#{case.number} has left the merge queue.")
        raise UnfinishedError(
            f"The merge queue let #{case.number} go without merging it.",
            f"See why at {case.pull.url}, then run the same command again.",
        )

    def _prepare(
        self, inspection: Inspection, case: Case, branches: Branches, must_catch_up: bool
    ) -> list[steps.Step]:
        """The PR must show the same diff against the trunk as against its own base."""
        proposal, trunk, slot = case.proposal, inspection.trunk, branches.slot
        base, head, orig = branches.base, proposal.head, branches.orig
        assert orig and case.replayed and proposal.trees
        lander = self._options.asker or inspection.repository.viewer
        footer = f"\n\n{POISON}\n\n{Preparation(lander, proposal.below)}\n"
        writer = CommitWriter(self._context.clone, rehearsal=self._options.dry_run)
        bases, heads = list[RefUpdate](), list[RefUpdate]()
        if must_catch_up or proposal.fork is None or proposal.fork.tree != proposal.trees[0]:
            note, (before, after), below = f"Catch up with {trunk.name}", case.replayed, trunk.tip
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
            if following := proposal.next_tip:
                heads.append(RefUpdate(slot.next, following, new_head))
        elif base and case.pull.is_stacked and not proposal.preparation:
            # A mark on the base alone moves no head, and so starts no check.
            marked = writer.create(base.tree, (base.oid,), f"Get ready to land{footer}")
            bases.append(RefUpdate(slot.base, base.oid, marked.oid))
        writer.flush()
        return [steps.Push((tuple(group),)) for group in (bases, heads) if group]


def retreat(case: Case) -> list[steps.Step]:
    """Point a PR back at its own base, since `submit` updates no other."""
    branches = case.proposal.branches
    is_ours = branches and branches.base and case.proposal.preparers and case.pull.is_open
    if branches and is_ours and not case.pull.is_stacked:
        return [steps.Retarget(case.pull, branches.slot.base)]
    return []
