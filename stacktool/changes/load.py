"""The one loader of pull requests with their branches and commits."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from itertools import islice

from stacktool.changes.local_stack import Trunk
from stacktool.changes.pull_of_commit import is_ours_online, own_tracking, pull_of_commit
from stacktool.changes.remote_change import Branches, Layer, RemoteChange
from stacktool.changes.shallow import walk_to_trunk
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import history, objects
from stacktool.github.pull_loader import PullKey, PullLoader
from stacktool.model import limits
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.commits.landing_note import MergePreparation
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest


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
    """These PRs and all that are beneath them."""
    changes = ChangeLoader(context, loader, trunk)
    changes.load_with_parents(numbers)
    return changes.remote_changes()


class ChangeLoader:
    """Reads the PRs for one trunk with their commits. Objects may be fetched; no ref moves."""

    def __init__(
        self, context: Context, loader: PullLoader, trunk: Trunk, *, fetch: bool = True
    ) -> None:
        self._context = context
        self._clone = context.clone
        self._loader = loader
        self._trunk = trunk
        self._may_fetch = fetch
        self._pulls: dict[int, PullRequest] = {}
        self._slots: set[Slot] = set()
        self._commits: dict[str, Commit] = {}
        self._merge_bases: dict[object, str | None] = {}
        self._layers: dict[str, Layer] = {}
        self._likely_tips: set[str] = set()
        self._walked: set[str] = set()
        self.ancestry = Ancestry({})  # of their branches, down to the trunk

    def load(self, pulls: Collection[PullRequest], slots: Collection[Slot] = ()) -> None:
        """One request and one fetch at most. `slots` are branches that may have no PR yet."""
        self._pulls |= {pull.number: pull for pull in pulls}
        self._slots |= {*slots, *(pull.slot for pull in pulls if pull.slot)}
        self._loader.ask(
            [PullKey(pull.number, pull.slot) for pull in pulls],
            branches=[
                *(pull.head for pull in pulls if not (pull.from_fork or pull.slot)),
                *(p.base for p in pulls if Slot.of_head(p.base) or (p.slot and not p.is_stacked)),
            ],
        )
        self._read_history()

    def load_with_parents(self, numbers: Collection[int]) -> None:
        """Load these PRs, and those that their `orig` commits stand on."""
        loader, asked = self._loader, set[int | None]()
        wanted = [PullKey(number) for number in numbers]
        self._ask_ahead(wanted)
        while wanted:
            loader.ask(wanted)
            asked |= {key.number for key in wanted}
            pulls = [pull for key in wanted if (pull := loader.pulls[key.number or 0])]
            self.load(pulls)
            origs = (loader.tips[p.slot.orig] for p in pulls if p.slot and self._owns_slot(p))
            commits = {commit.oid: commit for orig in origs for commit in self._line(orig)}
            is_ours = is_ours_online(loader, commits.values())
            more = {
                PullKey(tracking.link.number, tracking.recorded.slot)
                for commit in commits.values()
                for tracking in own_tracking(commit, is_ours)
                if tracking.link and tracking.link.number not in asked
            }
            wanted = sorted(more, key=lambda key: key.number or 0)

    def branches(self) -> dict[Slot, Branches]:
        """What each slot holds now, whichever PR that belongs to."""
        tips = self._loader.tips
        by_age = sorted(self._pulls.values(), key=lambda pull: pull.number)
        newest = {pull.slot: pull for pull in by_age}
        targets = {slot: self._direct_target(slot, newest.get(slot)) for slot in self._slots}
        starts = {
            slot: self._diff_start(targets[slot] or tips[slot.base], tips[slot.head])
            for slot in self._slots
        }
        self._read(starts.values())

        def commit(oid: str | None) -> Commit | None:
            return self._commits.get(oid or "")

        return {
            slot: Branches(
                slot,
                base=commit(tips[slot.base]),
                head=commit(tips[slot.head]),
                orig=commit(tips[slot.orig]),
                merge_base=commit(starts[slot]),
                next=commit(tips[slot.next]),
                target=targets[slot],
            )
            for slot in self._slots
        }

    def remote_changes(
        self, branches: Mapping[Slot, Branches] | None = None
    ) -> dict[int, RemoteChange]:
        branches = self.branches() if branches is None else branches
        heads = {n: pull.newest_head(self._loader.tips) for n, pull in self._pulls.items()}
        forks = {number: self._fork(head) for number, head in heads.items()}
        self._read(forks.values())
        return {
            number: self._remote_change(
                pull,
                heads[number],
                self._commits.get(forks[number] or ""),
                branches[pull.slot] if pull.slot and self._owns_slot(pull) else None,
            )
            for number, pull in self._pulls.items()
        }

    def _ask_ahead(self, keys: Collection[PullKey]) -> None:
        """Ask about the PRs that are likely below, so that a stack takes one fetch and one walk."""
        loader = self._loader
        loader.ask(keys)
        pulls = [pull for key in keys if (pull := loader.pulls[key.number or 0])]
        if len(pulls) != 1:
            return
        (pull,) = pulls
        loader.ask([PullKey(pull.number, pull.slot), *likely_below(loader, pull)])
        loader.ask(found := likely_below(loader, pull))  # With their real slots, this time.
        branches = (name for key in found if key.slot for name in key.slot.branches)
        self._likely_tips = set(filter(None, map(loader.tips.get, branches)))

    def _remote_change(
        self, pull: PullRequest, head: str, fork: Commit | None, branches: Branches | None
    ) -> RemoteChange:
        own, walked = self.ancestry.ancestors(head), self.ancestry.parents
        line, marks = [], []
        if branches:
            line = self._line(branches.orig.oid if branches.orig else None)
            bases = self.ancestry.first_parents(branches.base.oid if branches.base else head)
            marks = [
                MergePreparation.of(self._commits[oid].message) for oid in bases if oid in walked
            ]
            if not (branches.base or pull.is_stacked or self._base_tip(pull)):
                branches = replace(branches, merge_base=fork)
        return RemoteChange(
            pull,
            self._trunk,
            self._commits[head],
            None if pull.from_fork else self._loader.tips[pull.head],
            self._base_tip(pull),
            fork,
            tuple(self._commits[oid] for oid in walked if oid in own),
            branches,
            tuple(map(self._layer, reversed(line))),
            frozenset(mark.by for mark in marks if mark),
        )

    def _layer(self, upper: Commit) -> Layer:
        if upper.oid not in self._layers:
            lower = self._commits.get(upper.parents[0]) if upper.parents else None
            trees = lower.tree if lower else "", upper.tree
            self._layers[upper.oid] = Layer(upper, trees, self._number_of(upper))
        return self._layers[upper.oid]

    def _number_of(self, commit: Commit) -> int | None:
        return pull_of_commit(commit, is_ours_online(self._loader, [commit]))

    def _base_tip(self, pull: PullRequest) -> str | None:
        is_ours = pull.is_open and (pull.is_stacked or Slot.of_head(pull.base))
        return self._loader.tips[pull.base] if is_ours else None

    def _direct_target(self, slot: Slot, pull: PullRequest | None) -> str | None:
        """In the direct layout, the tip of the branch that the slot's PR targets."""
        tips = self._loader.tips
        if pull is None or pull.is_stacked or (tips[slot.base] and not tips[slot.next]):
            return None
        return self._trunk.tip if pull.base == self._trunk.name else tips[pull.base]

    def _owns_slot(self, pull: PullRequest) -> bool:
        """False for a finished PR whose slot is empty or reused."""
        assert pull.slot
        base, head, orig = (self._loader.tips[name] for name in pull.slot.branches)
        if pull.is_open or head == pull.head_oid:
            return True
        # GitHub may delete a head that it has merged, and a capped push deletes one by one.
        if head is not None:
            return False
        return (
            self._number_of(self._commits[orig]) == pull.number if orig else base == pull.head_oid
        )

    def _line(self, orig: str | None) -> list[Commit]:
        """The commits from `orig` down to the trunk."""
        oids = islice(self.ancestry.first_parents(orig), limits.STACK_COMMITS + 1) if orig else ()
        return [self._commits[oid] for oid in oids if oid in self.ancestry.parents]

    def _read_history(self) -> None:
        clone, trunk, known = self._clone, self._trunk.tip, self._loader.tips
        pulls = self._pulls.values()
        names = (name for slot in self._slots for name in (*slot.branches, slot.next))
        tips = {pull.newest_head(known) for pull in pulls}
        tips |= set(filter(None, [*map(known.get, names), *map(self._base_tip, pulls)]))
        tips |= {oid for p in pulls if p.slot and (oid := self._direct_target(p.slot, p))} - {trunk}
        if tips <= self._walked:
            return
        self._walked = tips = tips | self._likely_tips
        if missing := {*tips, trunk} - objects.present(clone, {*tips, trunk}):
            fetch_commits(self._context, missing, "the pull requests", allowed=self._may_fetch)
        if self._may_fetch:
            self.ancestry = walk_to_trunk(self._context, tips, [trunk])
        else:
            self.ancestry = history.walk(clone, tips, [trunk])
        parents = self.ancestry.parents
        self._read([*tips, *parents, *(oid for oids in parents.values() for oid in oids)])

    def _read(self, oids: Iterable[str | None]) -> None:
        unread = (oid for oid in oids if oid and oid not in self._commits)
        self._commits |= objects.read_commits(self._clone, unread)

    def _fork(self, head: str) -> str | None:
        edge = frozenset(self.ancestry.ancestors(head) - self.ancestry.parents.keys())
        if len(edge) == 1 or self._trunk.tip in edge:
            return self._trunk.tip if self._trunk.tip in edge else next(iter(edge))
        if edge not in self._merge_bases:
            self._merge_bases[edge] = history.merge_base(self._clone, self._trunk.tip, head)
        return self._merge_bases[edge]

    def _diff_start(self, base: str | None, head: str | None) -> str | None:
        """Where GitHub's diff starts. Only git can tell if the head lacks some of the base."""
        if base is None or head is None:
            return None
        if base == self._trunk.tip:
            return self._fork(head)
        if base in self.ancestry.ancestors(head):
            return base
        return history.merge_base(self._clone, base, head) or self.ancestry.merge_base(base, head)


def fetch_commits(context: Context, oids: Collection[str], what: str, *, allowed: bool) -> None:
    if not allowed:
        raise RefusedError(
            f"This clone lacks the newest commits of {what}, and --no-fetch was given.",
            "Run the command without --no-fetch.",
        )
    context.progress.working(f"Fetching {what}")
    context.transport.fetch(oids)
