"""Which pull requests have reached the trunk. A message proves nothing unless the diff agrees."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property

from stacktool.errors import OldGitError
from stacktool.git import diffs, history, objects
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.commit import Commit
from stacktool.model.identifiers import Home, read_identifiers
from stacktool.model.landing_note import LandingNote
from stacktool.model.pull import PullState, Repository
from stacktool.model.relation import is_revert_title
from stacktool.model.story import State
from stacktool.repo.announcements import revisions_of
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposals import Proposal
from stacktool.repo.remarks import remarks_on


@dataclass(frozen=True)
class Arrival:
    commit: Commit | None  # None if only the content shows that it is there
    is_current: bool = True  # or else the PR has changed since
    is_reverted: bool = False

    @cached_property
    def note(self) -> LandingNote | None:
        return LandingNote.of(self.commit.message) if self.commit else None

    @property
    def topic(self) -> str:
        """Of the comment that tells of it."""
        return f"landed {self.commit and self.commit.oid}"


def is_same_change(context: Context, merger: Merger, old: TreePair, new: TreePair) -> bool:
    """Whether `new` is what replaying `old` gives."""
    if old[0] == new[0]:
        return old[1] == new[1]
    if diffs.same_changes(context.clone, {0: (old, new)}):
        return True
    with suppress(OldGitError):  # Only a rename needs the whole trees.
        return merger.replay(*old, new[0]) == (new[1], ())
    return False


class Arrivals:
    def __init__(
        self, context: Context, repository: Repository, trunk: Trunk, merger: Merger
    ) -> None:
        self._context = context
        self._clone = context.clone
        self._repository = repository
        self._trunk = trunk
        self._merger = merger
        slugs = {repository.id.slug.lower(), context.remote.repo.slug.lower()}
        self._home = Home(frozenset(slugs), "")

    def of(self, proposals: Mapping[int, Proposal]) -> dict[int, Arrival]:
        named = dict(self._named(proposals.values()))
        parents = objects.read_commits(self._clone, (c.parents[0] for c in named.values()))
        made = {n: (parents[c.parents[0]].tree, c.tree) for n, c in named.items()}
        layers = {layer.number: layer.trees for p in proposals.values() for layer in p.layers}
        own = {n: _submitted(p) or layers.get(n) for n, p in proposals.items()}
        closed = {n: pair for n, pair in own.items() if pair and not proposals[n].pull.is_open}
        suspects = {pair for pair in (*made.values(), *closed.values()) if all(pair)}
        present = diffs.contained_in(self._clone, self._trunk.tip, suspects)

        arrivals = {}
        for number, proposal in proposals.items():
            commit = named.get(number)
            arrival = commit and self._judge(proposal, own[number], commit, made[number], present)
            if arrival is None and closed.get(number) in present:
                arrival = Arrival(None)
            if arrival:
                arrivals[number] = arrival
        return arrivals

    def _judge(
        self,
        proposal: Proposal,
        own: TreePair | None,
        commit: Commit,
        made: TreePair,
        present: Collection[TreePair],
    ) -> Arrival | None:
        pull = proposal.pull
        is_same = commit.oid == pull.merge_commit or bool(
            own and own[0] and is_same_change(self._context, self._merger, own, made)
        )
        if not (is_same or self._has_paths_in_common(proposal, made)):
            return None
        # An importer may well touch a change up, and then closes its PR.
        arrival = Arrival(commit, is_same or not pull.is_open)
        if made in present or not self._is_reverted(commit):
            return arrival
        was_finished = arrival.note is None or remarks_on(
            self._context, self._repository, pull, arrival.topic
        )
        is_reopened = pull.is_open and (was_finished or not is_same)
        return None if is_reopened else Arrival(commit, is_reverted=True)

    def _has_paths_in_common(self, proposal: Proposal, made: TreePair) -> bool:
        if proposal.fork is None:
            return False
        own = proposal.fork.tree, proposal.head.tree
        paths = diffs.changed_paths(self._clone, {own, made})
        return not set(paths[own]).isdisjoint(paths[made])

    def _is_reverted(self, commit: Commit) -> bool:
        from stacktool.repo.ledger.ledger import consult

        story = consult(self._context, self._trunk, lambda ledger: ledger.of_commit(commit.oid))
        return story is not None and story.state is State.REVERTED

    def _named(self, proposals: Collection[Proposal]) -> Iterator[tuple[int, Commit]]:
        """For each PR, the newest commit since its fork that says it is that PR."""
        by_fork = defaultdict(list)
        for proposal in proposals:
            if merged := self._merged_by_github(proposal):
                yield proposal.number, merged
            elif proposal.fork and proposal.fork.oid != self._trunk.tip:
                by_fork[proposal.fork.oid].append(proposal)
        for fork, group in by_fork.items():
            ids = {p.number: revisions_of(self._context, p.pull) for p in group}
            phrases = [word for n in ids for word in (f"(#{n})", f"/pull/{n}", *ids[n])]
            oids = history.mentioning(self._clone, phrases, self._trunk.tip, fork)
            commits = [c for c in objects.read_commits(self._clone, oids).values() if c.parents]
            for number, revisions in ids.items():
                if own := next((c for c in commits if self._says(c, number, revisions)), None):
                    yield number, own

    def _merged_by_github(self, proposal: Proposal) -> Commit | None:
        pull, clone = proposal.pull, self._clone
        if pull.state is not PullState.MERGED or pull.base != self._trunk.name:
            return None
        oid = pull.merge_commit or pull.head_oid
        is_here = objects.present(clone, [oid]) and history.is_ancestor(clone, oid, self._trunk.tip)
        commit = objects.read_commits(clone, [oid])[oid] if is_here else None
        return commit if commit and commit.parents else None

    def _says(self, commit: Commit, number: int, revisions: Collection[str]) -> bool:
        text = commit.message.text
        title, ids, pull, _ = read_identifiers(text, text.lower(), self._home)
        if is_revert_title(title) and not title.endswith(f" (#{number})"):
            return False  # It may quote the fields of what it reverts.
        return pull == number or (not pull and any(f"D{each}" in revisions for each in ids))


def _submitted(proposal: Proposal) -> TreePair | None:
    """A landed PR shows no diff once its base has caught up, but `orig` still has it."""
    if proposal.layers and proposal.layers[-1].commit.tree == proposal.head.tree:
        return proposal.layers[-1].trees
    return proposal.trees if proposal.branches or not proposal.pull.is_stacked else None
