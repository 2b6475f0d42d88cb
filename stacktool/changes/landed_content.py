"""Which commits have landed, going by content alone. It needs neither GitHub nor a message."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from stacktool.changes.change import Change
from stacktool.git import diffs, hunks, objects, trees
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.git.merging import Merged, Merger
from stacktool.git.trees import find_tree, paths_between
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.tracking import tree_mark
from stacktool.model.reverts.extent import Patch

_MOST_PATHS_NAMED = 500

# How often each line of each file is gained, or if negative, lost. Unlike hunks, these add up
# over commits, and do not depend on how a diff is aligned.
_Tally = Counter[tuple[str, str]]


@dataclass(frozen=True)
class _Diff:
    commit: Commit
    before: str
    paths: frozenset[str]
    tally: _Tally


@dataclass(frozen=True)
class _Landing:
    """A trunk commit that brought in one commit of the stack, or several squashed together."""

    place: int  # among the trunk's commits
    members: tuple[_Diff, ...]
    trees: TreePair


class Landings:
    """What the commits from `fork` to `onto` did with the stack's changes."""

    def __init__(
        self, clone: Clone, merger: Merger, changes: Sequence[Change], fork: str, onto: Commit
    ) -> None:
        self._clone = clone
        self._merger = merger
        self._changes = changes
        self._fork = fork
        self._onto = onto
        self.reverted: dict[str, Commit] = {}  # the revert, by the stack's commit
        self.landed: dict[str, Commit] = {}  # the trunk's commit, by the stack's
        self.amended: set[str] = set()  # known once `replay` has met them
        self._judge()

    def replay(self, change: Change, onto: str) -> Merged | None:
        """The change on a new parent tree. None if nothing is left of it."""
        oid = change.commit.oid
        if change.is_empty:
            return Merged(onto)
        if submitted := self.landed_version(change):
            merged = self._merger.replay(submitted, change.commit.tree, onto)
            if merged != Merged(onto):
                self.amended.add(oid)
                return merged
        if oid in self.landed:
            return None
        merged = self._merger.replay(*change.trees, onto)
        return None if merged == Merged(onto) else merged

    def landed_version(self, change: Change) -> str | None:
        """For a commit edited since its last submit: its tree without the edits, if that landed."""
        tracking, clone = change.tracking, self._clone
        own = next(diff for diff in self._own if diff.commit.oid == change.commit.oid)
        if tracking.source_id in (None, change.commit.tree) or not any(
            own.paths & theirs.paths for theirs in self._trunk
        ):
            return None
        is_in_place = tracking.recorded.on in (None, tree_mark(change.parent_tree))
        before = change.parent_tree if is_in_place else find_tree(clone, tracking.recorded.on)
        if not before or not (after := find_tree(clone, tracking.source_id)):
            return None
        version = self._merger.replay(before, after, change.parent_tree)
        if version.conflicts or version.tree in change.trees:
            return None
        # Without a record of its parent, the difference may as well come from a rebase.
        paths = paths_between(clone, change.parent_tree, version.tree)
        is_sure = tracking.recorded.on or paths <= own.paths
        pair = change.parent_tree, version.tree
        has_landed = is_sure and self._holds(self._onto.tree, pair)
        return version.tree if has_landed and self._outlasts(own, self._onto.tree, pair) else None

    @cached_property
    def _own(self) -> list[_Diff]:
        return self._read([change.commit.oid for change in self._changes])

    @cached_property
    def _trunk(self) -> list[_Diff]:
        """The new commits that touch the stack's files, oldest first."""
        paths = {path for diff in self._own for path in diff.paths}
        if not paths:
            return []
        walk = ["--first-parent", "--reverse", self._onto.oid, f"^{self._fork}", "--"]
        named = paths if len(paths) <= _MOST_PATHS_NAMED else ()
        return self._read(self._clone.runner.run("rev-list", *walk, *named).text.split())

    def _read(self, oids: Sequence[str]) -> list[_Diff]:
        if not oids:
            return []
        commits = [c for c in objects.read_commits(self._clone, oids).values() if c.parents]
        parents = objects.read_commits(self._clone, (commit.parents[0] for commit in commits))
        patches = hunks.patches_of(self._clone, oids)
        return [
            _Diff(c, parents[c.parents[0]].tree, frozenset(patches[c.oid]), _tally(patches[c.oid]))
            for c in commits
            if c.parents[0] in parents  # A shallow clone's oldest commit has no diff.
        ]

    def _judge(self) -> None:
        if self._fork == self._onto.oid:
            return
        landings = [found for place in range(len(self._trunk)) for found in self._made_by(place)]
        standing = diffs.contained_in(self._clone, self._onto.tree, {f.trees for f in landings})
        places, last = {landing.place for landing in landings}, dict[str, _Landing]()
        for landing in landings:  # A reland comes later, and so has the last word.
            revert = None if landing.trees in standing else self._revert_of(landing, places)
            for oid in (member.commit.oid for member in landing.members):
                self.landed.pop(oid, None)
                self.reverted.pop(oid, None)
                verdicts = self.reverted if revert else self.landed
                verdicts[oid] = revert or self._trunk[landing.place].commit
                last[oid] = landing
        for diff in self._own:  # Bottom first, since each verdict rests on those below.
            landed = self.landed.get(oid := diff.commit.oid)
            if landed and not self._outlasts(diff, landed.tree, last[oid].trees):
                del self.landed[oid]

    def _outlasts(self, own: _Diff, tree: str, change: TreePair) -> bool:
        """Whether `tree`, which has the change, still would under the lower commits that stay.

        If one of those does the opposite, this commit is needed whatever the trunk has.
        """
        lower = self._own[: self._own.index(own)]
        staying = [diff for diff in lower if diff.commit.oid not in self.landed]
        if not any(diff.paths & own.paths for diff in staying):
            return True
        for diff in staying:
            tree = self._merger.replay(diff.before, diff.commit.tree, tree).tree
        return self._holds(tree, change)

    def _made_by(self, place: int) -> Iterator[_Landing]:
        theirs = self._trunk[place]
        explained: set[str] = set()
        for run in sorted(self._runs_within(theirs), key=len):
            rest = [diff for diff in run if diff.commit.oid not in explained]
            # Commits that cancel each other out would be found in any trunk.
            if not rest or (any(diff.tally for diff in rest) and not _sum(rest)):
                continue
            pair = self._trees_of(run)
            if self._holds(theirs.commit.tree, pair) and not self._holds(theirs.before, pair):
                explained |= {diff.commit.oid for diff in run}
                yield _Landing(place, run, pair)

    def _runs_within(self, theirs: _Diff) -> Iterator[tuple[_Diff, ...]]:
        """Series of the stack's commits whose lines a trunk commit has: worth a merge to check."""
        near = [diff for diff in self._own if diff.paths & (theirs.paths | self._passing_paths)]
        fits = [_covers(theirs.tally, self._lasting[diff.commit.oid]) for diff in near]
        for start in range(len(near)):
            for end in range(start, len(near)):
                if not fits[end]:
                    break
                run = tuple(near[start : end + 1])
                if _covers(theirs.tally, _sum(run)) and any(d.paths & theirs.paths for d in run):
                    yield run

    @cached_property
    def _lasting(self) -> dict[str, _Tally]:
        """Each commit's lines that no other commit of the stack could cancel."""
        signs = {(line, n > 0) for diff in self._own for line, n in diff.tally.items()}
        return {
            diff.commit.oid: Counter(
                {k: n for k, n in diff.tally.items() if (k, n < 0) not in signs}
            )
            for diff in self._own
        }

    @cached_property
    def _passing_paths(self) -> frozenset[str]:
        """Files that the stack adds and later renames or removes. A squash does not show them."""
        touched = frozenset(path for diff in self._own for path in diff.paths)
        return touched - paths_between(self._clone, self._own[0].before, self._own[-1].commit.tree)

    def _trees_of(self, run: Sequence[_Diff]) -> TreePair:
        before, after = run[0].before, run[-1].commit.tree
        if self._own.index(run[-1]) - self._own.index(run[0]) < len(run):
            return before, after
        # The commits in between are about other files.
        paths = {path for diff in run for path in diff.paths}
        files = trees.files_in(self._clone, after, paths)
        return before, trees.with_files(self._clone, before, {p: files.get(p) for p in paths})

    def _revert_of(self, landing: _Landing, landing_places: set[int]) -> Commit | None:
        """Any other later edit of the same lines leaves the change landed."""
        landed, tally = self._trunk[landing.place], _sum(landing.members)
        paths = {path for member in landing.members for path in member.paths}
        before, after = landing.trees
        revert = None
        for place, later in enumerate(self._trunk):
            if place <= landing.place or place in landing_places or not later.paths & paths:
                continue
            message, tree = later.commit.message, later.commit.tree
            is_opposed = not tally or any(later.tally[line] * n < 0 for line, n in tally.items())
            if revert:
                revert = None if self._holds(tree, landing.trees) else revert
            # A message is enough to keep a commit, and tells a partial revert from an edit.
            elif (message.revert_marks and landed.commit.short in message.text) or (
                is_opposed and self._merger.replay(after, before, tree) == Merged(tree)
            ):
                revert = later.commit
        return revert

    def _holds(self, tree: str, change: TreePair) -> bool:
        return bool(diffs.contained_in(self._clone, tree, [change]))


def _tally(patch: Patch) -> _Tally:
    tally = _Tally()
    for path, parts in patch.items():
        tally.update((path, line) for hunk in parts for line in hunk.added)
        tally.subtract((path, line) for hunk in parts for line in hunk.removed)
    return _without_zeros(tally)


def _sum(parts: Iterable[_Diff]) -> _Tally:
    tally = _Tally()
    for diff in parts:
        tally.update(diff.tally)
    return _without_zeros(tally)


def _without_zeros(tally: _Tally) -> _Tally:
    return Counter({line: count for line, count in tally.items() if count})


def _covers(whole: _Tally, part: _Tally) -> bool:
    """Blank lines and lone braces are left out, since any edit beside them may cancel them."""
    return all(
        whole[path, text] * count > 0 or not any(map(str.isalnum, text))
        for (path, text), count in part.items()
    )
