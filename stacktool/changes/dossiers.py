"""Look: pull requests of any layout and for any trunk, with the commits of their whole past.

A `Proposal` is what one PR would land on one trunk now. A dossier is what a reader can be shown.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from stacktool.changes.local_stack import Trunk
from stacktool.changes.pull_of_commit import is_ours_online, pull_of_commit
from stacktool.changes.remote_change import Layer
from stacktool.changes.shallow import walk_to_trunk
from stacktool.changes.trunk import remote_trunk
from stacktool.changes.versions import HeadHistory
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import history, objects
from stacktool.github.reads import PullLoader
from stacktool.model import limits
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.timeline import Activity


@dataclass(frozen=True)
class Dossier:
    activity: Activity
    trunk: Trunk
    head: str
    base: str  # for a finished PR, the base as it was before the merge
    first_base: str | None  # the tip of the branch against which it was opened
    past_bases: tuple[str, ...]
    forced_heads: frozenset[str]  # both ends of each force push, where GitHub still has them
    layers: tuple[Layer, ...]  # from the trunk up to `orig`; none for an ordinary PR

    @property
    def pull(self) -> PullRequest:
        return self.activity.pull

    @property
    def number(self) -> int:
        return self.pull.number

    @property
    def past(self) -> HeadHistory:
        pull, activity = self.pull, self.activity
        return HeadHistory(
            pull.number,
            self.head,
            self.trunk.tip,
            self.base,
            pull.slot is not None,
            pull.is_open,
            activity.force_pushes,
            self.forced_heads,
            self.first_base,
            self.past_bases,
            bool(activity.former_bases),
            self.layers[-1].trees[0] if self.layers else None,
        )

    @property
    def lower_numbers(self) -> list[int]:
        numbers = (layer.number for layer in self.layers[:-1])
        return list(dict.fromkeys(n for n in numbers if n and n != self.number))


def claimed_number(context: Context, loader: PullLoader, commit: Commit) -> int | None:
    """The PR in a commit's own trailers."""
    return pull_of_commit(commit, is_ours_online(loader, [commit]))


def read_dossiers(
    context: Context, loader: PullLoader, activities: Sequence[Activity], *, fetch: bool = True
) -> list[Dossier]:
    """One request and at most one fetch, however many there are. No ref moves."""
    if not activities:
        return []
    return _Reading(context, loader, activities, fetch).dossiers()


class _Reading:
    def __init__(
        self, context: Context, loader: PullLoader, activities: Sequence[Activity], fetch: bool
    ) -> None:
        self._context = context
        self._clone = context.clone
        self._loader = loader
        self._activities = activities
        self._may_fetch = fetch
        self._default = remote_trunk(loader, loader.repository.default_branch).name
        names = {self._default, *(name for each in activities for name in _branches(each))}
        loader.ask(branches=sorted(names))
        self._tips = {name: tip for name in names if (tip := loader.tips[name])}
        if not fetch:
            self._tips = self._as_last_fetched(self._tips)

    def dossiers(self) -> list[Dossier]:
        pulls = [activity.pull for activity in self._activities]
        heads = {pull.newest_head(self._tips) for pull in pulls}
        origs = {orig for pull in pulls if (orig := self._orig(pull))}
        trunks = {self._trunk(pull).tip for pull in pulls}
        past = {oid for activity in self._activities for oid in _past_commits(activity)}
        here = self._bring({*heads, *self._tips.values()}, past)
        ancestry = self._walk(heads | origs, trunks)
        lines = [self._line(pull, ancestry) for pull in pulls]
        edges = [oid for line in lines if line for oid in ancestry.parents[line[0]][:1]]
        commits = objects.read_commits(self._clone, [*edges, *(o for line in lines for o in line)])
        return [
            self._dossier(activity, here, [commits[oid] for oid in line], commits)
            for activity, line in zip(self._activities, lines, strict=True)
        ]

    def _dossier(
        self,
        activity: Activity,
        here: Collection[str],
        line: Sequence[Commit],
        commits: Mapping[str, Commit],
    ) -> Dossier:
        pull, trunk = activity.pull, self._trunk(activity.pull)
        live = self._tips.get(pull.base) if pull.is_open else None
        base = live or (pull.base_oid if pull.base_oid in here else trunk.tip)
        first = next(iter(activity.former_bases), pull.base)
        past = [*map(self._tips.get, activity.former_bases), *activity.lost_base_tips]
        forced = {oid for push in activity.force_pushes for oid in (push.before, push.after)}
        layers = tuple(
            Layer(
                commit,
                (commits[commit.parents[0]].tree, commit.tree),
                claimed_number(self._context, self._loader, commit),
            )
            for commit in line
            if commit.parents
        )
        # The slot of a finished PR may hold another's branches by now.
        is_own = pull.is_open or (layers and layers[-1].number == pull.number)
        return Dossier(
            activity,
            trunk,
            pull.newest_head(self._tips),
            base,
            base if first == pull.base else self._tips.get(first),
            tuple(oid for oid in past if oid and oid in here),
            frozenset(oid for oid in forced if oid and oid in here),
            layers if is_own else (),
        )

    def _orig(self, pull: PullRequest) -> str | None:
        return self._tips.get(pull.slot.orig) if pull.slot else None

    def _trunk(self, pull: PullRequest) -> Trunk:
        name = _named_trunk(pull)
        name = name if name and name in self._tips else self._default
        return Trunk(name, self._tips[name])

    def _line(self, pull: PullRequest, ancestry: Ancestry) -> list[str]:
        """Bottom first. A head holds the trunk and no `orig`, whichever branch the trunk is."""
        if (orig := self._orig(pull)) is None:
            return []
        own = ancestry.parents.keys() - ancestry.ancestors(pull.newest_head(self._tips))
        oids = islice(ancestry.first_parents(orig), limits.STACK_COMMITS)
        return [oid for oid in oids if oid in own][::-1]

    def _as_last_fetched(self, tips: Mapping[str, str]) -> dict[str, str]:
        here = objects.present(self._clone, tips.values())
        refs = {name: self._context.tracking_ref(name) for name in tips if tips[name] not in here}
        tracked = self._clone.read_refs(list(refs.values())) if refs else {}
        return {**tips, **{name: tracked[ref][0] for name, ref in refs.items() if ref in tracked}}

    def _bring(self, needed: set[str], wanted: set[str]) -> set[str]:
        """Returns the commits that are here afterwards. GitHub may have lost the wanted ones."""
        here = objects.present(self._clone, needed | wanted)
        if needed - here and not self._may_fetch:
            raise RefusedError(
                f"This clone lacks commits of #{self._activities[0].pull.number}, "
                "and --no-fetch was given.",
                "Run the command without --no-fetch.",
            )
        if not (missing := (needed | wanted) - here) or not self._may_fetch:
            return here
        self._context.progress.working("Fetching the pull requests")
        transport = self._context.transport
        if transport.fetch_if_kept(missing):
            return here | missing
        if needed - here:
            transport.fetch(needed - here)
        return here | needed | {oid for oid in missing - needed if transport.fetch_if_kept([oid])}

    def _walk(self, tips: Collection[str], trunks: Collection[str]) -> Ancestry:
        if self._may_fetch:
            return walk_to_trunk(self._context, tips, trunks)
        return history.walk(self._clone, tips, trunks)


def _named_trunk(pull: PullRequest) -> str | None:
    if pull.slot is None:
        return None
    if Slot.of_branch(pull.base) is None:
        return pull.base
    return pull.body.marker.base if pull.body.marker else None


def _branches(activity: Activity) -> Iterator[str]:
    pull = activity.pull
    yield from filter(None, [_named_trunk(pull), pull.slot and pull.slot.orig])
    yield from activity.former_bases
    if pull.is_open:
        yield from [pull.base] if pull.from_fork else [pull.base, pull.head]


def _past_commits(activity: Activity) -> Iterator[str]:
    if not activity.pull.is_open:
        yield activity.pull.base_oid
    yield from activity.lost_base_tips
    for push in activity.force_pushes:
        yield from filter(None, [push.before, push.after])
