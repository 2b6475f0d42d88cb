"""Which pull requests have reached the trunk. A message proves nothing unless the diff agrees."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

from stacktool.changes.comments import marked_comments
from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import Layer, RemoteChange
from stacktool.changes.revisions import revisions_of
from stacktool.context import Context
from stacktool.errors import OldGitError
from stacktool.git import diffs, history, objects
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merger
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.identifiers import RepoNames, read_identifiers
from stacktool.model.commits.landing_note import LandingNote
from stacktool.model.pulls.pull import PullState, Repository
from stacktool.model.reverts.history import ChangeState
from stacktool.model.reverts.relation import bare_title, is_revert_title


@dataclass(frozen=True)
class LandState:
    commit: Commit | None  # None if only the content shows that it is there
    is_current: bool = True  # or else the PR has changed since
    reverts: tuple[str, ...] = ()  # if they have taken all of it back
    trees: TreePair | None = None  # the commit's diff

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
        self._home = RepoNames(frozenset(slugs), "")

    def of(self, remote_changes: Mapping[int, RemoteChange]) -> dict[int, LandState]:
        named = list(self._named(remote_changes.values()))
        parents = objects.read_commits(self._clone, (commit.parents[0] for _, commit in named))
        made = {commit.oid: (parents[commit.parents[0]].tree, commit.tree) for _, commit in named}
        present = diffs.contained_in(self._clone, self._trunk.tip, set(made.values()))
        layers = {layer.number: layer.trees for p in remote_changes.values() for layer in p.layers}
        land_states: dict[int, LandState] = {}
        for number, commit in named:
            own = _submitted(remote_changes[number]) or layers.get(number)
            if number not in land_states and (
                land_state := self._judge(
                    remote_changes[number], own, commit, made[commit.oid], present
                )
            ):
                land_states[number] = land_state
        for remote_change in remote_changes.values():
            for place, layer in enumerate(remote_change.layers):
                owner = remote_changes.get(layer.number or 0)
                if owner and not owner.pull.is_open and owner.number not in land_states:
                    is_in = self.has_content(remote_change.layers[: place + 1], land_states)
                    land_states |= {owner.number: LandState(None)} if is_in else {}
        # A stack that holds a change and its revert expects that change to be gone.
        landed = {land_state.commit.oid for land_state in land_states.values() if land_state.commit}
        return {
            number: replace(land_state, reverts=())
            if landed.issuperset(land_state.reverts)
            else land_state
            for number, land_state in land_states.items()
        }

    def has_content(self, layers: Sequence[Layer], landed: Collection[int]) -> bool:
        """Whether the trunk has the last layer's change, and would keep it under those below."""
        own, lower = layers[-1].trees, {x.trees for x in layers[:-1] if x.number not in landed}
        if not all(pair[0] for pair in (own, *lower)):
            return False
        present = diffs.contained_in(self._clone, self._trunk.tip, {own, *lower})
        paths = diffs.changed_paths(self._clone, {own, *lower}) if own in present else {}
        coming = {path for pair in lower - present for path in paths.get(pair, ())}
        return own in present and coming.isdisjoint(paths[own])

    def _judge(
        self,
        remote_change: RemoteChange,
        own: TreePair | None,
        commit: Commit,
        made: TreePair,
        present: Collection[TreePair],
    ) -> LandState | None:
        pull, note = remote_change.pull, LandingNote.of(commit.message)
        is_same = commit.oid == pull.merge_commit or bool(
            own and own[0] and is_same_change(self._context, self._merger, own, made)
        )
        # A number at the end of a title may be a mere mention.
        is_linked = f"/pull/{pull.number}" in commit.message.text or commit.message.revisions
        is_kin = is_linked or bare_title(commit.message.title) == bare_title(pull.title)
        if not (is_same or (is_kin and self._has_paths_in_common(remote_change, made))):
            return None
        # An importer may well touch a change up, and then closes its PR.
        is_as_closed = not pull.is_open and (note is None or note.head == remote_change.head.oid)
        land_state = LandState(commit, is_same or is_as_closed, (), made)
        if made in present or not (reverts := self._whole_reverts(commit)):
            return land_state
        was_finished = not note or marked_comments(
            self._context, self._repository, pull, land_state.topic
        )
        is_reopened = pull.is_open and (was_finished or not is_same)
        return None if is_reopened else replace(land_state, reverts=reverts)

    def _has_paths_in_common(self, remote_change: RemoteChange, made: TreePair) -> bool:
        if remote_change.fork is None:
            return False
        own = remote_change.fork.tree, remote_change.head.tree
        paths = diffs.changed_paths(self._clone, {own, made})
        return not set(paths[own]).isdisjoint(paths[made])

    def _whole_reverts(self, commit: Commit) -> tuple[str, ...]:
        from stacktool.changes.history.ledger import consult

        timeline = consult(self._context, self._trunk, lambda ledger: ledger.of_commit(commit.oid))
        is_gone = timeline is not None and timeline.state is ChangeState.REVERTED
        return tuple(revert.commit for revert in timeline.reverts) if timeline and is_gone else ()

    def _named(self, remote_changes: Collection[RemoteChange]) -> Iterator[tuple[int, Commit]]:
        """For each PR, the commits since its fork that say they are that PR, newest first."""
        by_fork = defaultdict(list)
        for remote_change in remote_changes:
            if merged := self._merged_by_github(remote_change):
                yield remote_change.number, merged
            elif remote_change.fork and remote_change.fork.oid != self._trunk.tip:
                by_fork[remote_change.fork.oid].append(remote_change)
        for fork, group in by_fork.items():
            ids = {p.number: revisions_of(self._context, p.pull) for p in group}
            phrases = [word for n in ids for word in (f"(#{n})", f"/pull/{n}", *ids[n])]
            oids = history.mentioning(self._clone, phrases, self._trunk.tip, fork)
            commits = [c for c in objects.read_commits(self._clone, oids).values() if c.parents]
            for number, revisions in ids.items():
                yield from ((number, c) for c in commits if self._says(c, number, revisions))

    def _merged_by_github(self, remote_change: RemoteChange) -> Commit | None:
        pull, clone = remote_change.pull, self._clone
        if pull.state is not PullState.MERGED or pull.base != self._trunk.name:
            return None
        oid = pull.merge_commit or pull.head_oid
        is_here = objects.present(clone, [oid]) and history.is_ancestor(clone, oid, self._trunk.tip)
        commit = objects.read_commit(clone, oid) if is_here else None
        return commit if commit and commit.parents else None

    def _says(self, commit: Commit, number: int, revisions: Collection[str]) -> bool:
        text = commit.message.text
        title, ids, pull, _ = read_identifiers(text, text.lower(), self._home)
        if is_revert_title(title) and not title.endswith(f" (#{number})"):
            return False  # It may quote the fields of what it reverts.
        return pull == number or (not pull and any(f"D{each}" in revisions for each in ids))


def _submitted(remote_change: RemoteChange) -> TreePair | None:
    """A landed PR shows no diff once its base has caught up, but `orig` still has it."""
    if remote_change.layers and remote_change.layers[-1].commit.tree == remote_change.head.tree:
        return remote_change.layers[-1].trees
    return (
        remote_change.trees if remote_change.branches or not remote_change.pull.is_stacked else None
    )
