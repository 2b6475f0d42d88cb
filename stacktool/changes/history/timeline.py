"""Following one change from its first landing through every revert and reland."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from stacktool.changes.history.index import Index, IndexedCommit
from stacktool.changes.history.links import Link, Links
from stacktool.changes.history.revert_diffs import RevertDiffs, Unguarding
from stacktool.model.reverts.extent import Extent
from stacktool.model.reverts.history import ChangeState, InForce, Revert, Timeline, TimelineEvent
from stacktool.model.reverts.note import RevertScope
from stacktool.model.reverts.ranges import runs
from stacktool.model.words import counted, listed


class _Move(NamedTuple):
    """A commit that puts the change in or takes it out."""

    entry: IndexedCommit
    restores: bool
    link: Link | None = None  # None where it merely carries the same id


class _Verdict(NamedTuple):
    leaves_some: bool
    is_partial: bool
    grounds: tuple[str, ...]


@dataclass
class TimelineBuilder:
    """Plays the reverts and relands of one change in order."""

    index: Index
    links: Links
    evidence: RevertDiffs
    landings: list[IndexedCommit]  # the commits that carry the change's id, oldest first
    _events: list[tuple[int, TimelineEvent]] = field(default_factory=list)
    _reverts: list[Revert] = field(default_factory=list)
    # The reverts now in force, and whether each leaves some of the change standing.
    _in_force: dict[IndexedCommit, bool] = field(default_factory=dict)
    _about: dict[IndexedCommit, InForce] = field(default_factory=dict)
    _current: list[IndexedCommit] = field(default_factory=list)
    _was_relanded: bool = False

    def timeline(self) -> Timeline:
        first = self.landings[0]
        self._current = [first]
        self._add(first, "landed", f"as {first.oid[:10]} by {first.author.partition(' <')[0]}")
        for link in self.links.of(first):
            self._add(first, "reverts" if link.undoes else "relands", self._name(link.target))
        moves = self._moves()
        steps: list[tuple[int, Callable[[], None]]] = [
            (move.entry.place, partial(self._restore if move.restores else self._remove, move))
            for move in moves
        ]
        marked = {move.entry.oid for move in moves}
        for link in (move.link for move in moves if move.link and not move.restores):
            extent = self._extent(link)
            if extent is None or not extent.guards:
                continue
            for found in self.evidence.unguardings(link.target, link.source, extent):
                entry = self.index.with_oid(found.oid)[0]
                step = partial(
                    self._unguard, link.source, entry, extent, found, found.oid in marked
                )
                steps.append((entry.place, step))
        for _, take_step in sorted(steps, key=lambda step: step[0]):
            take_step()
        events = tuple(event for _, event in sorted(self._events, key=lambda pair: pair[0]))
        revisions = (self.links.own_revisions(entry) for entry in self.landings)
        pulls = map(self.links.own_pull, [*self.landings, *self.index.merge_of(first)])
        return Timeline(
            revisions=tuple(next(filter(None, revisions), ())),
            pr=next(filter(None, pulls), None),
            title=first.title,
            commit=first.oid,
            state=self._state(),
            author=first.author,
            time=max(event.time for event in events),
            reverts=tuple(self._reverts),
            events=events,
            landings=tuple(entry.oid for entry in self._current),
            in_force=tuple(
                self._about[entry] for entry in sorted(self._in_force) if entry in self._about
            ),
        )

    def _moves(self) -> list[_Move]:
        moves = {entry: _Move(entry, restores=True) for entry in self.landings}
        pending = list(moves.values())
        while pending:
            move = pending.pop(0)
            for link in [*self.links.to(move.entry), *self.links.through_merges(move.entry)]:
                if link.source not in moves:
                    moves[link.source] = _Move(link.source, move.restores != link.undoes, link)
                    pending.append(moves[link.source])
        del moves[self.landings[0]]
        return list(moves.values())

    def _state(self) -> ChangeState:
        if self._in_force:
            return (
                ChangeState.PARTLY_REVERTED
                if all(self._in_force.values())
                else ChangeState.REVERTED
            )
        return ChangeState.RELANDED if self._was_relanded else ChangeState.LANDED

    def _remove(self, move: _Move) -> None:
        assert move.link is not None
        link, entry = move.link, move.entry
        extent, scope = self._extent(link), self._scope(link)
        has_guards = bool(scope.guards if scope else extent and extent.guards)
        is_shared = sum(other.undoes for other in self.links.of(entry)) > 1
        self._about[entry] = InForce(entry.oid, link.target.oid, scope, has_guards, is_shared)
        verdict = self._as_recorded(link, scope) if scope else self._as_measured(entry, extent)
        self._in_force[entry] = verdict.leaves_some
        self._reverts.append(Revert(entry.oid, self._revision(entry), verdict.is_partial))
        kind = "partly reverted" if verdict.is_partial else "reverted"
        evidence = (f"its message {link.how}", *verdict.grounds)
        self._add(entry, kind, f"by {self._name(entry)}", evidence)

    def _scope(self, link: Link) -> RevertScope | None:
        note = link.note
        if note is None or note.scope is None or note.commit != link.target.oid:
            return None
        return note.scope if self.evidence.bears_out(link.source, note.scope) else None

    def _as_recorded(self, link: Link, scope: RevertScope) -> _Verdict:
        """Two reverts that knew nothing of each other can add up to the whole."""
        others = (self._about[entry] for entry in self._in_force if entry in self._about)
        scopes = [scope, *(o.scope for o in others if o.scope and o.of == link.target.oid)]
        undone = {hunk for each in scopes if not each.guards for hunk in each.hunks}
        leaves_some = scope.left > 0 and len(undone) < scope.of
        return _Verdict(
            leaves_some, not scope.is_whole, tuple(_recorded(scope, self._extent(link)))
        )

    def _as_measured(self, entry: IndexedCommit, extent: Extent | None) -> _Verdict:
        says_partial = _says_partial(entry)
        # The word counts unless the diff shows every hunk gone back, now or by an earlier revert.
        is_settled = extent and (extent.undone == extent.hunks or self._in_force)
        leaves_some = bool(extent and extent.standing) or (says_partial and not is_settled)
        # The second of two partial reverts finishes the job, and is partial itself.
        finishes = extent and self._in_force and extent.undone < extent.hunks
        is_partial = leaves_some or bool(finishes)
        return _Verdict(leaves_some, is_partial, tuple(_grounds(extent, says_partial, is_partial)))

    def _restore(self, move: _Move) -> None:
        link, entry, was = move.link, move.entry, self._state()
        if link is None:
            self._current += [] if self._in_force else [entry]
            kind, evidence = "relanded" if self._in_force else "landed again", "it has the same id"
            self._was_relanded |= bool(self._in_force)
            self._in_force.clear()
        elif link.undoes:
            extent, scope = self._extent(link), self._scope(link)
            is_partial = extent.standing > 0 if extent else _says_partial(entry)
            is_partial = scope.left > 0 if scope else is_partial
            kind = "partly relanded" if is_partial else "relanded"
            evidence = f"it reverts the revert {link.target.oid[:10]}"
            self._was_relanded = True
            if self._in_force.pop(link.target, None) is not None:
                # A part is back, so no other part finishes the job any more.
                parts = (
                    e
                    for e, about in self._about.items()
                    if about.scope and not about.scope.is_whole
                )
                self._in_force |= {part: True for part in parts if part in self._in_force}
            self._in_force |= {link.target: True} if is_partial else {}
        elif not (self._in_force or self.evidence.repeats(link.target, entry)):
            return  # Nothing was reverted, and nothing is done again.
        else:
            kind, evidence, self._was_relanded = "relanded", f"its message {link.how}", True
            self._in_force.clear()
        if was is ChangeState.REVERTED and not self._in_force:
            self._current = [entry]
        self._add(entry, kind, f"by {self._name(entry)}", (evidence,))

    def _unguard(
        self,
        revert: IndexedCommit,
        entry: IndexedCommit,
        extent: Extent,
        found: Unguarding,
        is_marked: bool,
    ) -> None:
        """A commit that is marked as a revert or a reland has set the state by itself."""
        which = "the guards" if found.is_complete else "some of the guards"
        kept = (
            ""
            if is_marked
            else f" and keeps {'the change' if found.keeps_change else 'the old code'}"
        )
        evidence = f"its diff takes out {which} of {revert.oid[:10]}{kept}"
        self._add(entry, "guards removed", f"by {self._name(entry)}", (evidence,))
        if is_marked or not found.is_complete or revert not in self._in_force:
            return
        self._about[revert] = self._about[revert]._replace(scope=None, has_guards=False)
        if not found.keeps_change:
            self._in_force[revert] = extent.standing > extent.guarded
        elif extent.undone == 0:
            del self._in_force[revert]
            self._was_relanded = True

    def _extent(self, link: Link) -> Extent | None:
        """How much a revert took back. None where the diffs have nothing to say."""
        extent = self.evidence.extent(link.target, link.source) if link.undoes else None
        return extent if extent and extent.is_related else None

    def _revision(self, entry: IndexedCommit) -> str | None:
        return next(iter(self.links.own_revisions(entry)), None)

    def _name(self, entry: IndexedCommit) -> str:
        pull = self.links.own_pull(entry)
        name = self._revision(entry) or (pull and f"#{pull}")
        return f"{f'{name} in ' if name else ''}{entry.oid[:10]}: {entry.title}"

    def _add(
        self, entry: IndexedCommit, kind: str, words: str, evidence: tuple[str, ...] = ()
    ) -> None:
        event = TimelineEvent(entry.time, kind, words, entry.oid, self._revision(entry), evidence)
        self._events.append((entry.place, event))


def _says_partial(entry: IndexedCommit) -> bool:
    return entry.relation is not None and entry.relation.says_partial


def _recorded(scope: RevertScope, extent: Extent | None) -> Iterator[str]:
    if scope.is_whole:
        yield "it records that it undoes the whole change"
        return
    which = f"hunk{'s' * (len(scope.hunks) > 1)} {runs(scope.hunks)} of {scope.of}"
    paths = f", in {listed(extent.reverted_paths)}" if extent else ""
    if guards := scope.guards:
        conditions = listed(f"`{condition}`" for _, condition in guards.conditions)
        yield f"it records that it undoes {which} {guards.words}, with {conditions}{paths}"
    else:
        yield f"it records that it undoes {which}{paths}"
    if scope.left and extent and extent.standing_paths:
        yield f"the change still stands in {listed(extent.standing_paths)}"


def _grounds(extent: Extent | None, says_partial: bool, is_partial: bool) -> Iterator[str]:
    if says_partial:
        yield "its message says partial" + ("" if is_partial else ", but its diff says otherwise")
    if extent is None:
        yield "no diff at hand shows the change going back, so the message decides"
        return
    of_all = f"of {counted(extent.hunks, 'hunk')}"
    if extent.undone or not extent.guarded:
        yield f"its diff undoes {extent.undone} {of_all}, in {listed(extent.reverted_paths)}"
    if extent.guarded:
        paths = listed(dict.fromkeys(path for path, _, _ in extent.guards))
        yield f"its diff guards {extent.guarded} {of_all} with `{extent.guards[0][2]}`, in {paths}"
    if extent.standing_paths:
        yield f"the change still stands in {listed(extent.standing_paths)}"
    elif not extent.standing and extent.undone < extent.hunks:
        yield "the rest has neither its new lines nor its old ones"
