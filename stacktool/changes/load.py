"""Look: pull requests as GitHub holds them, with those beneath. The local stack plays no part."""

from collections.abc import Collection, Iterable
from itertools import islice

from stacktool.changes.change import Branches
from stacktool.changes.identity import linked_repo
from stacktool.changes.local_stack import Trunk, branch_name
from stacktool.changes.remote_change import Layer, RemoteChange
from stacktool.changes.shallow import walk_to_trunk
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.git import history, objects
from stacktool.github.reads import PullKey, PullLoader
from stacktool.model import limits
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.commits.landing_note import Preparation
from stacktool.model.commits.tracking import TrackingTrailers
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest


def intended_trunk(
    context: Context, loader: PullLoader, pull: PullRequest, base: str | None
) -> str | None:
    """The branch that a PR was submitted for. Only ghstack leaves no record, and needs `base`."""
    named, marker = branch_name(context, base), pull.body.marker
    default = loader.repository.default_branch
    seen = {pull.number}
    while not (marker or pull.is_stacked) and (slot := Slot.of_head(pull.base)):
        loader.ask([PullKey(slot=slot)])
        lower = next(iter(loader.opened_from[slot]), None)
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


def likely_below(loader: PullLoader, pull: PullRequest) -> list[PullKey]:
    """A guess from its stack list, which only saves round trips: `orig` decides what is below."""
    if not (pull.is_open and pull.slot and pull.number in pull.stack):
        return []
    lower = pull.stack[: pull.stack.index(pull.number)][-limits.STACK_COMMITS :]
    lookups = []
    for place, number in enumerate(lower, pull.slot.number - len(lower)):
        if number not in loader.pulls:
            # One submit gives out consecutive slots.
            lookups.append(PullKey(number, Slot(pull.slot.user, place) if place > 0 else None))
        elif (known := loader.pulls[number]) and known.is_open and known.slot:
            lookups.append(PullKey(number, known.slot))
    return lookups


def load_remote_changes(
    context: Context, loader: PullLoader, trunk: Trunk, numbers: Collection[int]
) -> dict[int, RemoteChange]:
    """These PRs and all that are beneath them. Objects may be fetched; no ref moves."""
    reading = _Reading(context, loader, trunk)
    wanted = [PullKey(number) for number in numbers]
    reading.look_ahead(wanted)
    while wanted:
        wanted = reading.extend(wanted)
    return reading.remote_changes()


class _Reading:
    def __init__(self, context: Context, loader: PullLoader, trunk: Trunk) -> None:
        self._context = context
        self._clone = context.clone
        self._loader = loader
        self._trunk = trunk
        self._asked: set[int | None] = set()
        self._pulls: dict[int, PullRequest] = {}
        self._ancestry = Ancestry({})
        self._commits: dict[str, Commit] = {}
        self._forks: dict[frozenset[str], str | None] = {}
        self._layers: dict[str, Layer] = {}
        self._likely_tips: set[str] = set()
        self._walked: set[str] = set()

    def look_ahead(self, lookups: Collection[PullKey]) -> None:
        """So that a whole stack takes one fetch and one walk."""
        loader = self._loader
        loader.ask(lookups)
        pulls = [pull for lookup in lookups if (pull := loader.pulls[lookup.number or 0])]
        if len(pulls) != 1:
            return
        (pull,) = pulls
        loader.ask([PullKey(pull.number, pull.slot), *likely_below(loader, pull)])
        loader.ask(found := likely_below(loader, pull))  # With their real slots, this time.
        branches = (name for lookup in found if lookup.slot for name in lookup.slot.branches)
        self._likely_tips = set(filter(None, map(loader.tips.get, branches)))

    def extend(self, lookups: Collection[PullKey]) -> list[PullKey]:
        """Read these PRs, and return what their `orig` commits stand on."""
        loader = self._loader
        loader.ask(lookups)
        self._asked |= {lookup.number for lookup in lookups}
        pulls = [pull for lookup in lookups if (pull := loader.pulls[lookup.number or 0])]
        self._pulls |= {pull.number: pull for pull in pulls}
        loader.ask(
            [PullKey(pull.number, pull.slot) for pull in pulls],
            branches=[
                *(pull.head for pull in pulls if not (pull.from_fork or pull.slot)),
                *(pull.base for pull in pulls if Slot.of_head(pull.base)),
                *(pull.slot.next for pull in pulls if pull.slot and not pull.is_stacked),
            ],
        )
        self._read_history()
        lines = (self._line(tips[2]) for tips in map(self._slot_tips, pulls) if tips)
        commits = {commit.oid: commit for line in lines for commit in line}
        tracking_groups = [
            tracking for commit in commits.values() for tracking in commit.message.tracking_groups
        ]
        repos = (
            linked_repo(tracking, self._context.remote.repo.host) for tracking in tracking_groups
        )
        loader.ask(names=[r for r in repos if r and r.host == self._context.remote.repo.host])
        more = {
            PullKey(number, tracking.recorded.slot)
            for tracking in tracking_groups
            if (number := self._number_in(tracking)) not in self._asked and number
        }
        return sorted(more, key=lambda lookup: lookup.number or 0)

    def remote_changes(self) -> dict[int, RemoteChange]:
        heads = {
            number: pull.newest_head(self._loader.tips) for number, pull in self._pulls.items()
        }
        forks = {number: self._fork(head) for number, head in heads.items()}
        starts = {n: self._start(pull, heads[n]) for n, pull in self._pulls.items()}
        self._read([*forks.values(), *starts.values()])
        return {
            number: self._remote_change(pull, heads[number], forks[number], starts[number])
            for number, pull in self._pulls.items()
        }

    def _remote_change(
        self, pull: PullRequest, head: str, fork: str | None, start: str | None
    ) -> RemoteChange:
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
        return RemoteChange(
            pull,
            self._commits[head],
            None if pull.from_fork else self._loader.tips[pull.head],
            self._base_tip(pull),
            commit(fork or ""),
            tuple(self._commits[oid] for oid in self._ancestry.parents if oid in own),
            branches,
            tuple(reversed(layers)),
            self._loader.tips.get(pull.slot.next) if branches and pull.slot else None,
            frozenset(mark.by for mark in marks if mark),
        )

    def _layer(self, upper: Commit) -> Layer:
        if upper.oid not in self._layers:
            lower = self._commits.get(upper.parents[0]) if upper.parents else None
            message = upper.message
            tracking_groups = sorted(
                message.tracking_groups, key=lambda c: (not c.is_full, message.quotes(c))
            )
            number = next(filter(None, map(self._number_in, tracking_groups)), None)
            trees = lower.tree if lower else "", upper.tree
            self._layers[upper.oid] = Layer(upper, trees, number)
        return self._layers[upper.oid]

    def _number_in(self, tracking: TrackingTrailers) -> int | None:
        repo = linked_repo(tracking, self._context.remote.repo.host)
        is_oldest_spelling = (
            tracking.link and not tracking.link.repo.host
        )  # It came without a source id.
        is_a_tools = tracking.is_full or is_oldest_spelling
        is_ours = is_a_tools and repo and self._loader.is_this_repository(repo)
        return tracking.link.number if is_ours and tracking.link else None

    def _base_tip(self, pull: PullRequest) -> str | None:
        is_ours = pull.is_open and (pull.is_stacked or Slot.of_head(pull.base))
        return self._loader.tips[pull.base] if is_ours else None

    def _slot_tips(self, pull: PullRequest) -> list[str | None] | None:
        """None for an ordinary PR, and for a finished one whose slot is empty or reused."""
        if pull.slot is None:
            return None
        base, head, orig = tips = [self._loader.tips[name] for name in pull.slot.branches]
        if pull.is_open or head == pull.head_oid:
            return tips
        # GitHub may delete a head that it has merged, and a capped push deletes one by one.
        is_remnant = head is None and (orig or base)
        return tips if is_remnant and self._names(pull, orig, base) else None

    def _names(self, pull: PullRequest, orig: str | None, base: str | None) -> bool:
        if (commit := self._commits.get(orig or "")) is None:
            return orig is not None or base == pull.head_oid
        return pull.number in map(self._number_in, commit.message.tracking_groups)

    def _line(self, orig: str | None) -> list[Commit]:
        """From `orig` down to the trunk."""
        oids = islice(self._ancestry.first_parents(orig), limits.STACK_COMMITS + 1) if orig else ()
        return [self._commits[oid] for oid in oids if oid in self._ancestry.parents]

    def _read_history(self) -> None:
        clone, trunk, transport = self._clone, self._trunk.tip, self._context.transport
        tips = {pull.newest_head(self._loader.tips) for pull in self._pulls.values()}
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
