"""Look: pull requests as GitHub holds them, with those beneath. The local stack plays no part."""

from collections.abc import Collection, Iterable
from itertools import islice

from stacktool.errors import UsageError
from stacktool.git import history, objects
from stacktool.github.reads import Lookup, Survey
from stacktool.model import limits
from stacktool.model.commit import Ancestry, Commit
from stacktool.model.landing_note import Preparation
from stacktool.model.layout import Slot
from stacktool.model.pull import PullRequest
from stacktool.model.tracking import Claim
from stacktool.repo.change import Branches
from stacktool.repo.context import Context
from stacktool.repo.deepening import walk_to_trunk
from stacktool.repo.identity import linked_repo
from stacktool.repo.local_stack import Trunk, branch_name
from stacktool.repo.proposal import Layer, Proposal


def intended_trunk(
    context: Context, survey: Survey, pull: PullRequest, base: str | None
) -> str | None:
    """The branch that a PR was submitted for. Only ghstack leaves no record, and needs `base`."""
    named, marker = branch_name(context, base), pull.body.marker
    default = survey.repository.default_branch
    seen = {pull.number}
    while not (marker or pull.is_stacked) and (slot := Slot.of_head(pull.base)):
        survey.ask([Lookup(slot=slot)])
        lower = next(iter(survey.opened_from[slot]), None)
        if pull.slot is None or lower is None or lower.number in seen:
            break
        pull, marker, seen = lower, lower.body.marker, seen | {lower.number}
    if marker and pull.slot:
        recorded = marker.base or default
    elif pull.is_stacked:
        recorded = named or default
    else:
        recorded = pull.base
    if named not in (None, recorded):
        raise UsageError(
            f"#{pull.number} was submitted for {recorded}, not for {named}.",
            f"Leave out --base, or move it with `stacktool submit --base {named}`.",
        )
    return recorded


def likely_below(survey: Survey, pull: PullRequest) -> list[Lookup]:
    """A guess from its stack list, which only saves round trips: `orig` decides what is below."""
    if not (pull.is_open and pull.slot and pull.number in pull.stack):
        return []
    lower = pull.stack[: pull.stack.index(pull.number)][-limits.STACK_COMMITS :]
    lookups = []
    for place, number in enumerate(lower, pull.slot.number - len(lower)):
        if number not in survey.pulls:
            # One submit gives out consecutive slots.
            lookups.append(Lookup(number, Slot(pull.slot.user, place) if place > 0 else None))
        elif (known := survey.pulls[number]) and known.is_open and known.slot:
            lookups.append(Lookup(number, known.slot))
    return lookups


def read_proposals(
    context: Context, survey: Survey, trunk: Trunk, numbers: Collection[int]
) -> dict[int, Proposal]:
    """These PRs and all that are beneath them. Objects may be fetched; no ref moves."""
    reading = _Reading(context, survey, trunk)
    wanted = [Lookup(number) for number in numbers]
    reading.look_ahead(wanted)
    while wanted:
        wanted = reading.extend(wanted)
    return reading.proposals()


class _Reading:
    def __init__(self, context: Context, survey: Survey, trunk: Trunk) -> None:
        self._context = context
        self._clone = context.clone
        self._survey = survey
        self._trunk = trunk
        self._asked: set[int | None] = set()
        self._pulls: dict[int, PullRequest] = {}
        self._ancestry = Ancestry({})
        self._commits: dict[str, Commit] = {}
        self._forks: dict[frozenset[str], str | None] = {}
        self._layers: dict[str, Layer] = {}
        self._likely_tips: set[str] = set()
        self._walked: set[str] = set()

    def look_ahead(self, lookups: Collection[Lookup]) -> None:
        """So that a whole stack takes one fetch and one walk."""
        survey = self._survey
        survey.ask(lookups)
        pulls = [pull for lookup in lookups if (pull := survey.pulls[lookup.number or 0])]
        if len(pulls) != 1:
            return
        (pull,) = pulls
        survey.ask([Lookup(pull.number, pull.slot), *likely_below(survey, pull)])
        survey.ask(found := likely_below(survey, pull))  # With their real slots, this time.
        branches = (name for lookup in found if lookup.slot for name in lookup.slot.branches)
        self._likely_tips = set(filter(None, map(survey.tips.get, branches)))

    def extend(self, lookups: Collection[Lookup]) -> list[Lookup]:
        """Read these PRs, and return what their `orig` commits stand on."""
        survey = self._survey
        survey.ask(lookups)
        self._asked |= {lookup.number for lookup in lookups}
        pulls = [pull for lookup in lookups if (pull := survey.pulls[lookup.number or 0])]
        self._pulls |= {pull.number: pull for pull in pulls}
        survey.ask(
            [Lookup(pull.number, pull.slot) for pull in pulls],
            branches=[
                *(pull.head for pull in pulls if not (pull.from_fork or pull.slot)),
                *(pull.base for pull in pulls if Slot.of_head(pull.base)),
                *(pull.slot.next for pull in pulls if pull.slot and not pull.is_stacked),
            ],
        )
        self._read_history()
        lines = (self._line(tips[2]) for tips in map(self._slot_tips, pulls) if tips)
        commits = {commit.oid: commit for line in lines for commit in line}
        claims = [claim for commit in commits.values() for claim in commit.message.claims]
        repos = (linked_repo(claim, self._context.remote.repo.host) for claim in claims)
        survey.ask(names=[r for r in repos if r and r.host == self._context.remote.repo.host])
        more = {
            Lookup(number, claim.recorded.slot)
            for claim in claims
            if (number := self._number_in(claim)) not in self._asked and number
        }
        return sorted(more, key=lambda lookup: lookup.number or 0)

    def proposals(self) -> dict[int, Proposal]:
        heads = {
            number: pull.newest_head(self._survey.tips) for number, pull in self._pulls.items()
        }
        forks = {number: self._fork(head) for number, head in heads.items()}
        starts = {n: self._start(pull, heads[n]) for n, pull in self._pulls.items()}
        self._read([*forks.values(), *starts.values()])
        return {
            number: self._proposal(pull, heads[number], forks[number], starts[number])
            for number, pull in self._pulls.items()
        }

    def _proposal(
        self, pull: PullRequest, head: str, fork: str | None, start: str | None
    ) -> Proposal:
        commit, tips = self._commits.get, self._slot_tips(pull)
        own = self._ancestry.ancestors(head)
        branches, layers, marks = None, [], []
        if tips and pull.slot:
            base, tip, orig = (oid or "" for oid in tips)
            branches = Branches(
                pull.slot, commit(base), commit(tip), commit(orig), commit(start or "")
            )
            layers = [self._layer(upper) for upper in self._line(orig)]
            for oid in self._ancestry.first_parents(base or head):
                if oid in self._ancestry.parents:
                    marks.append(Preparation.of(self._commits[oid].message))
        return Proposal(
            pull,
            self._commits[head],
            None if pull.from_fork else self._survey.tips[pull.head],
            self._base_tip(pull),
            commit(fork or ""),
            tuple(self._commits[oid] for oid in self._ancestry.parents if oid in own),
            branches,
            tuple(reversed(layers)),
            self._survey.tips.get(pull.slot.next) if branches and pull.slot else None,
            frozenset(mark.by for mark in marks if mark),
        )

    def _layer(self, upper: Commit) -> Layer:
        if upper.oid not in self._layers:
            lower = self._commits.get(upper.parents[0]) if upper.parents else None
            message = upper.message
            claims = sorted(message.claims, key=lambda c: (not c.is_full, message.quotes(c)))
            number = next(filter(None, map(self._number_in, claims)), None)
            trees = lower.tree if lower else "", upper.tree
            self._layers[upper.oid] = Layer(upper, trees, number)
        return self._layers[upper.oid]

    def _number_in(self, claim: Claim) -> int | None:
        repo = linked_repo(claim, self._context.remote.repo.host)
        is_oldest_spelling = claim.link and not claim.link.repo.host  # It came without a source id.
        is_a_tools = claim.is_full or is_oldest_spelling
        is_ours = is_a_tools and repo and self._survey.is_this_repository(repo)
        return claim.link.number if is_ours and claim.link else None

    def _base_tip(self, pull: PullRequest) -> str | None:
        is_ours = pull.is_open and (pull.is_stacked or Slot.of_head(pull.base))
        return self._survey.tips[pull.base] if is_ours else None

    def _slot_tips(self, pull: PullRequest) -> list[str | None] | None:
        """None for an ordinary PR, and for a finished one whose slot is empty or reused."""
        if pull.slot is None:
            return None
        base, head, orig = tips = [self._survey.tips[name] for name in pull.slot.branches]
        if pull.is_open or head == pull.head_oid:
            return tips
        # GitHub may delete a head that it has merged, and a capped push deletes one by one.
        is_remnant = head is None and (orig or base)
        return tips if is_remnant and self._names(pull, orig, base) else None

    def _names(self, pull: PullRequest, orig: str | None, base: str | None) -> bool:
        if (commit := self._commits.get(orig or "")) is None:
            return orig is not None or base == pull.head_oid
        return pull.number in map(self._number_in, commit.message.claims)

    def _line(self, orig: str | None) -> list[Commit]:
        """From `orig` down to the trunk."""
        oids = islice(self._ancestry.first_parents(orig), limits.STACK_COMMITS + 1) if orig else ()
        return [self._commits[oid] for oid in oids if oid in self._ancestry.parents]

    def _read_history(self) -> None:
        clone, trunk, transport = self._clone, self._trunk.tip, self._context.transport
        tips = {pull.newest_head(self._survey.tips) for pull in self._pulls.values()}
        tips |= {oid for pull in self._pulls.values() for oid in self._slot_tips(pull) or () if oid}
        tips |= set(filter(None, map(self._base_tip, self._pulls.values())))
        if tips and tips <= self._walked:
            return
        self._walked = tips = tips | self._likely_tips
        if missing := {*tips, trunk} - objects.present(clone, {*tips, trunk}):
            self._context.progress.working("Fetching the pull requests")
            transport.fetch(missing)
        self._ancestry = walk_to_trunk(self._context, tips, [trunk])
        parents = self._ancestry.parents
        self._read([*tips, *parents, *(oid for oids in parents.values() for oid in oids)])

    def _read(self, oids: Iterable[str | None]) -> None:
        unread = (oid for oid in oids if oid and oid not in self._commits)
        self._commits |= objects.read_commits(self._clone, unread)

    def _fork(self, head: str) -> str | None:
        edge = frozenset(self._ancestry.ancestors(head) - self._ancestry.parents.keys())
        if len(edge) == 1 or self._trunk.tip in edge:
            return self._trunk.tip if self._trunk.tip in edge else next(iter(edge))
        if edge not in self._forks:
            self._forks[edge] = history.merge_base(self._clone, self._trunk.tip, head)
        return self._forks[edge]

    def _start(self, pull: PullRequest, head: str) -> str | None:
        """Where GitHub's diff starts. Only git can tell if the head lacks some of the base."""
        base = (self._slot_tips(pull) or [None])[0] or self._base_tip(pull)
        if base is None:
            return None if pull.is_stacked else self._fork(head)
        if base in self._ancestry.ancestors(head):
            return base
        return history.merge_base(self._clone, base, head)
