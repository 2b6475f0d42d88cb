"""The gate itself: one verdict for each pull request, shared by `status` and `land`."""

from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from stacktool.errors import OldGitError
from stacktool.gate import rules
from stacktool.gate.approvals import Approval, Reviews, Standing
from stacktool.gate.blockers import AWAITING_CI, Blocker, Cause
from stacktool.gate.checks import CheckVerdict, LaneVerdict, Waiver, judge_checks
from stacktool.gate.integrity import Integrity
from stacktool.gate.reviewers import Reviewers
from stacktool.gate.revisions import claimed_revisions, ownership
from stacktool.git import diffs, objects
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.github.reads import Survey
from stacktool.model.config import CONFIG_FILE, Config
from stacktool.model.pull import Feedback, PullRequest, Repository
from stacktool.model.trunk_rules import RequiredCheck, TrunkRules
from stacktool.model.words import listed
from stacktool.repo import policy
from stacktool.repo.arrivals import Arrival, Arrivals
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposal import Proposal
from stacktool.repo.proposals import read_proposals

_NO_CHECKS = CheckVerdict((), (), False)
_NO_LANES = LaneVerdict()


@dataclass(frozen=True)
class Case:
    proposal: Proposal
    blockers: tuple[Blocker, ...]  # its own, without those of the PRs below it
    arrival: Arrival | None = None
    unlanded_below: tuple[int, ...] = ()
    feedback: Feedback | None = None
    standing: Standing | None = None
    approvals: tuple[Approval, ...] = ()  # those that count
    checks: CheckVerdict = _NO_CHECKS
    replayed: TreePair | None = None  # its diff on top of the trunk and the PRs below
    lanes: LaneVerdict = _NO_LANES

    @property
    def pull(self) -> PullRequest:
        return self.proposal.pull

    @property
    def number(self) -> int:
        return self.proposal.number

    @property
    def notes(self) -> list[str]:
        return [f"#{self.number}: {words}." for words in self.lanes.notes]

    def as_top(self) -> "Case":
        """As the last PR of a landing."""
        blockers = dict.fromkeys([*self.blockers, *self.lanes.as_top])
        return replace(self, blockers=tuple(blockers))

    @property
    def has_landed(self) -> bool:
        return self.arrival is not None and not self.blockers


@dataclass(frozen=True)
class Inspection:
    repository: Repository
    trunk: Trunk
    config: Config
    rules: TrunkRules
    cases: Mapping[int, Case]

    def stack_of(self, number: int) -> list[Case]:
        """That PR and those below it, landed or not, bottom first."""
        below = self.cases[number].proposal.lower_numbers
        numbers = dict.fromkeys(n for n in below if n in self.cases and n != number)
        return [self.cases[n] for n in (*numbers, number)]


def inspect(
    context: Context, survey: Survey, trunk: Trunk, numbers: Collection[int], waiver: Waiver
) -> Inspection:
    """The trunk's tip is fetched if it is not here."""
    repository, github = survey.repository, context.github
    if not numbers:
        config = policy.usable_trunk_config(context.clone, trunk)[0]
        return Inspection(repository, trunk, config, TrunkRules(), {})
    context.progress.working("Reading reviews and checks")
    with ThreadPoolExecutor(2) as pool, Merger(context.clone, trunk.tip) as merger:
        trunk_rules = pool.submit(github.trunk_rules, repository.id, trunk.name)
        proposals = read_proposals(context, survey, trunk, numbers)
        heads = {number: p.head.oid for number, p in proposals.items() if p.pull.is_open}
        # Only after the tips, or a base could be forced between the two without our seeing it.
        feedback = pool.submit(github.feedback, repository.id, heads)
        gate = _Gate(context, repository, trunk, merger, proposals, waiver)
        cases = gate.place()
        return gate.judge(cases, trunk_rules.result(), feedback.result())


class _Gate:
    def __init__(
        self,
        context: Context,
        repository: Repository,
        trunk: Trunk,
        merger: Merger,
        proposals: Mapping[int, Proposal],
        waiver: Waiver,
    ) -> None:
        self._context = context
        self._repository = repository
        self._trunk = trunk
        self._merger = merger
        self._proposals = proposals
        self._waiver = waiver
        self._config, self._problems = policy.usable_trunk_config(context.clone, trunk)
        finder = Arrivals(context, repository, trunk, merger)
        self._integrity = Integrity(context, trunk, merger, proposals, finder)
        self._reviews = Reviews(context, repository, trunk, merger)
        self._trunk_tree = objects.read_commit(context.clone, trunk.tip).tree

    def place(self) -> dict[int, Case]:
        """The part that needs only git, and so can run while GitHub answers."""
        below = {n: self._integrity.unlanded_below(p) for n, p in self._proposals.items()}
        lower = {number for numbers in below.values() for number in numbers}
        for top in below.keys() - lower - self._integrity.arrivals.keys():
            stack = (self._proposals[number] for number in (*below[top], top))
            changes = [p.trees for p in stack if p.pull.is_open and p.trees and all(p.trees)]
            self._merger.foresee(changes, self._trunk_tree)
        cases: dict[int, Case] = {}
        for number in sorted(below, key=lambda number: len(below[number])):
            cases[number] = self._placed(self._proposals[number], cases)
        return cases

    def judge(
        self, cases: dict[int, Case], trunk_rules: TrunkRules, feedback: Mapping[int, Feedback]
    ) -> Inspection:
        context, repository = self._context, self._repository
        reviewers = Reviewers(context, repository, self._trunk, self._config, trunk_rules)
        pairs = {pair for case in cases.values() for pair in _diffs(case)}
        paths = diffs.changed_paths(context.clone, pairs) if reviewers.minds_paths else {}
        lanes = self._lanes(cases, feedback)
        self._reviews.compare_all(
            (cases[n].proposal, said) for n, said in feedback.items() if cases[n].arrival is None
        )
        for number, said in feedback.items():
            if (case := cases[number]).arrival is None:
                touched = dict.fromkeys(p for pair in _diffs(case) for p in paths.get(pair, ()))
                case = replace(case, lanes=lanes.get(number, _NO_LANES))
                cases[number] = self._judged(case, said, list(touched), trunk_rules, reviewers)
        cases = {
            n: case if _is_carried(case, cases) else case.as_top() for n, case in cases.items()
        }
        return Inspection(repository, self._trunk, self._config, trunk_rules, cases)

    def _lanes(
        self, cases: Mapping[int, Case], feedback: Mapping[int, Feedback]
    ) -> dict[int, LaneVerdict]:
        unlanded = [cases[number] for number in feedback if cases[number].arrival is None]
        if not (self._config.has_lanes and unlanded):
            return {}
        from stacktool.gate.lanes import judge_lanes

        return judge_lanes(
            self._context,
            self._repository,
            self._trunk,
            self._config,
            [case.proposal for case in unlanded],
            feedback,
            {case.number: case.replayed[1] for case in unlanded if case.replayed},
            self._waiver,
        )

    def _placed(self, proposal: Proposal, lower_cases: Mapping[int, Case]) -> Case:
        """All that git can tell: whether it has landed, is sound, and applies."""
        pull, below = proposal.pull, tuple(self._integrity.unlanded_below(proposal))
        if arrival := self._integrity.arrivals.get(proposal.number):
            blocker = rules.arrival_blocker(pull, arrival)
            return Case(proposal, (blocker,) if blocker else (), arrival)
        if not pull.is_open:
            can_reopen = bool(
                proposal.branches and proposal.branches.head and proposal.branches.merge_base
            )
            return Case(proposal, (rules.closed_blocker(pull, can_reopen=can_reopen),), None, below)
        case = Case(proposal, tuple(self._integrity.blockers(proposal)), None, below)
        lower = lower_cases.get(below[-1]) if below else None
        onto = (lower and lower.replayed and lower.replayed[1]) if below else self._trunk_tree
        if case.blockers or not (onto and proposal.trees):
            return case
        with suppress(OldGitError):  # `status` does without, and `land` says so.
            merged = self._merger.replay(*proposal.trees, onto)
            if merged.conflicts:
                return replace(case, blockers=(self._conflict(proposal, merged.conflicts),))
            case = replace(case, replayed=(onto, merged.tree))
            if merged.tree == onto:
                words = f"would change nothing on {self._trunk.name}"
                cure = f"close it: `stacktool close {pull.number}`"
                return replace(case, blockers=(Blocker(Cause.CONFLICT, words, cure),))
        return case

    def _conflict(self, proposal: Proposal, files: Collection[str]) -> Blocker:
        trunk = self._trunk.name
        then = "`stacktool submit`" if proposal.branches else "push"
        cure = f"`stacktool rebase`, resolve, and {then}"
        return Blocker(Cause.CONFLICT, f"conflicts with {trunk} in {listed(files, 20)}", cure)

    def _judged(
        self,
        case: Case,
        feedback: Feedback,
        paths: list[str],
        trunk_rules: TrunkRules,
        reviewers: Reviewers,
    ) -> Case:
        standing = self._reviews.standing(case.proposal, feedback)
        by_path = (name for rule in reviewers.rules_for(paths) for name in rule.checks)
        required = [*trunk_rules.checks, *map(RequiredCheck, by_path)]
        judged = case.lanes.to_be_judged(feedback, required)
        checks = judge_checks(case.number, case.proposal.head.oid, judged, required, self._waiver)
        checks = checks._replace(waived=tuple(dict.fromkeys([*checks.waived, *case.lanes.waived])))
        needs_review = case.proposal.head.oid not in self._waiver.unreviewed_heads
        blockers = (
            *case.blockers,
            *rules.objections(case.pull, feedback, standing, trunk_rules),
            *(reviewers.blockers(standing, feedback, paths) if needs_review else ()),
            *checks.blockers,
            *case.lanes.blockers,
            *self._of_revisions(case.proposal),
            *self._of_broken_policy(),
        )
        approvals = tuple(reviewers.counted_approvals(standing))
        return replace(
            case,
            blockers=blockers,
            feedback=case.lanes.to_be_shown(feedback),
            standing=standing,
            approvals=approvals,
            checks=checks,
        )

    def _of_revisions(self, proposal: Proposal) -> Iterator[Blocker]:
        context, config = self._context, self._config
        if len(claimed_revisions(context, proposal, config)) < 2:
            return
        if len(own := ownership(context, self._repository, self._trunk, config, proposal).own) > 1:
            yield Blocker(
                Cause.POLICY,
                f"names more than one revision: {listed(field.id for field in own)}",
                f"take the wrong one off: `stacktool link --remove ID {proposal.number}`",
            )

    def _of_broken_policy(self) -> Iterator[Blocker]:
        cure = f"mend {CONFIG_FILE} by a push or an ordinary merge, since its rules are unknown"
        for problem in self._problems:
            yield Blocker(Cause.POLICY, problem, cure)


def _is_carried(case: Case, cases: Mapping[int, Case]) -> bool:
    """Whether it can land under a PR that answers for the lanes with `stack = "top"`."""

    def is_clear(each: Case) -> bool:
        is_in_hand = each.proposal.is_lands_own and each.proposal.preparation is not None
        return all(is_in_hand and blocker.cause in AWAITING_CI for blocker in each.blockers)

    return not case.lanes.as_top or any(
        case.number in upper.unlanded_below
        and not upper.lanes.as_top
        and all(is_clear(cases[n]) for n in (*upper.unlanded_below, upper.number) if n in cases)
        for upper in cases.values()
    )


def _diffs(case: Case) -> list[TreePair]:
    """A rename on the trunk can move the replayed diff to files that have other owners."""
    is_open = case.pull.is_open and case.arrival is None
    return [pair for pair in (case.proposal.trees, case.replayed) if pair and is_open]
