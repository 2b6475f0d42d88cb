"""The numbered versions of a pull request: each commit added to its head, and each force push."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import takewhile
from typing import NamedTuple

from stacktool.changes.head_records import change_id, is_base_update
from stacktool.errors import UsageError
from stacktool.git import diffs, history, objects, trees
from stacktool.git.clone import Clone
from stacktool.git.diffs import TreePair
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.pulled import mark_of, pulled_marks
from stacktool.model.pulls.layout import POISON
from stacktool.model.pulls.timeline import ForcePush
from stacktool.model.text import normalize

_GHSTACK_PREFIX = re.compile(r"\[(?:INITIAL|UPDATE)\] ")
_NUMBER = re.compile(r"[vV]?([0-9]{1,6})")


class HeadHistory(NamedTuple):
    """Where to find the versions of one PR. Without the optional parts, only git is consulted."""

    number: int
    head: str
    trunk: str
    base: str  # for a finished PR, the base as it was before the merge
    is_stacked: bool
    is_open: bool = False
    force_pushes: tuple[ForcePush, ...] = ()
    forced_heads: frozenset[str] = frozenset()  # their ends, where GitHub still has them
    first_base: str | None = None  # the tip of the branch against which it was opened
    past_bases: tuple[str, ...] = ()
    was_retargeted: bool = False
    tree_under_orig: str | None = None


@dataclass(frozen=True)
class Version:
    """One head that a PR has had, with the diff that it showed."""

    number: int
    head: Commit
    start: str | None  # the commit at which its diff starts
    trees: TreePair
    forced_by: ForcePush | None

    @property
    def name(self) -> str:
        return f"v{self.number}"

    @property
    def note(self) -> str:
        message = self.head.message
        if not message.is_poisoned:
            return message.title
        if prefix := _GHSTACK_PREFIX.match(message.text):
            return normalize(message.text[prefix.end() :].partition(POISON)[0])
        if change_id(self.head):
            return normalize(message.text.partition(POISON)[0])
        note, _, title = message.title.partition(' on "')  # As ghstack wrote it in 2020.
        return note if title.endswith('"') else message.title

    @property
    def author(self) -> str:
        return (self.forced_by and self.forced_by.actor) or self.head.author_name

    @property
    def time(self) -> datetime:
        if self.forced_by:
            return self.forced_by.time
        return datetime.fromtimestamp(self.head.time, UTC)


@dataclass(frozen=True)
class Versions:
    """All the versions of one PR."""

    number: int  # of the PR
    all: tuple[Version, ...]  # oldest first; never empty

    @property
    def current(self) -> Version:
        return self.all[-1]

    def at(self, oid: str | None) -> Version | None:
        return next((each for each in reversed(self.all) if each.head.oid == oid), None)

    def source_of(self, commit: Commit) -> Version | None:
        """The newest that a local commit was submitted as, or has pulled in."""
        groups = commit.message.tracking_groups
        known = {commit.tree, *(tracking.source_id for tracking in groups)}
        marks = {mark for tracking in groups for mark in pulled_marks(commit.message, tracking)}
        own = (v for v in self.all if v.head.tree in known or mark_of(v.head.oid) in marks)
        return max(own, key=lambda version: version.number, default=None)

    def named(self, words: str) -> Version:
        """By a number such as 2 or v2, or by the start of a head commit's id."""
        number = _NUMBER.fullmatch(words)
        for version in reversed(self.all):
            is_hash = len(words) >= 7 and version.head.oid.startswith(words.lower())
            if is_hash or (number and int(number[1]) == version.number):
                return version
        span = f"v1 to {self.current.name}" if len(self.all) > 1 else "only v1"
        raise UsageError(
            f"#{self.number} has no version {words!r}; it has {span}.",
            f"`stacktool log {self.number}` lists them.",
        )


def read_versions(clone: Clone, past: HeadHistory) -> Versions:
    return _Numbering(clone, past).versions()


class _Numbering:
    def __init__(self, clone: Clone, past: HeadHistory) -> None:
        self._clone = clone
        self._past = past
        self._is_stacked = past.is_stacked
        tips = {past.head, *past.forced_heads}
        if self._is_stacked:
            bases = filter(None, [past.base, past.first_base])
            self._ancestry = history.walk(clone, {*tips, *bases}, [past.trunk])
        else:
            self._ancestry = history.walk(clone, tips, [past.base])
        lines = (oid for tip in tips for oid in self._ancestry.first_parents(tip))
        self._commits = objects.read_commits(clone, lines)

    def versions(self) -> Versions:
        heads = list(self._heads())
        starts: list[str | None] = []
        for place, (head, push) in enumerate(heads):
            follows = place and not push and head.parents[:1] == (heads[place - 1][0].oid,)
            starts.append(self._start(head, starts[-1] if follows else None, push))
        if self._past.is_open:
            starts[-1] = self._current_start(heads[-1][0], starts[-1])
        read = objects.read_commits(self._clone, filter(None, starts))
        versions = []
        for number, ((head, push), start) in enumerate(zip(heads, starts, strict=True), 1):
            before = read[start].tree if start in read and start else trees.empty_tree(self._clone)
            versions.append(Version(number, head, start, (before, head.tree), push))
        return Versions(self._past.number, tuple(versions))

    def _heads(self) -> Iterator[tuple[Commit, ForcePush | None]]:
        """Between two force pushes the head only moves forward."""
        pushes, kept = self._past.force_pushes, self._past.forced_heads
        ends = [*(push.before if push.before in kept else None for push in pushes)]
        for push, end in zip([None, *pushes], [*ends, self._past.head], strict=True):
            line = list(self._ancestry.first_parents(end)) if end else []
            if push is None:
                yield from ((commit, None) for commit in self._opening(line))
                continue
            if push.after and push.after in kept:
                yield self._commits[push.after], push
            added = line[: line.index(push.after)] if push.after in line else line[:1]
            yield from ((self._commits[oid], None) for oid in reversed(added))

    def _opening(self, line: Sequence[str]) -> list[Commit]:
        """The PR's own part of a first-parent line, oldest first."""
        if not line:
            return []
        foreign = self._first_base_line(line[0])
        own = [self._commits[line[0]]]
        for oid in takewhile(lambda oid: oid in self._ancestry.parents, line[1:]):
            lower = self._commits[oid]
            if oid in foreign or (self._is_stacked and _opens_above(own[-1], lower)):
                break
            own.append(lower)
        return own[::-1]

    def _first_base_line(self, tip: str) -> set[str]:
        past = self._past
        if self._is_stacked:
            line = self._ancestry.first_parents(past.first_base) if past.first_base else ()
            foreign = set(line)
        elif past.past_bases and past.force_pushes:
            own = history.walk(self._clone, [tip], past.past_bases).parents
            foreign = self._ancestry.parents.keys() - own.keys()
        else:
            foreign = set()
        return set() if tip in foreign else foreign  # A base that has caught up tells nothing.

    def _start(self, head: Commit, before: str | None, push: ForcePush | None) -> str | None:
        """`before` is the start of the version that it continues, if it continues one."""
        past, parents = self._past, head.parents
        if self._is_stacked and head.message.is_poisoned and parents:
            if len(parents) > 1:
                return parents[-1]
            if before:
                return self._after_retarget(head, before) if past.was_retargeted else before
            if push is None:
                return parents[0]
        if before and len(parents) == 1:
            return before
        return self._merge_base(head, [past.base, *past.past_bases])

    def _current_start(self, head: Commit, suggested: str | None) -> str | None:
        """Whatever the commits suggest, nothing that GitHub shows may be left out.

        Except what has landed, which a direct PR shows from then until its next rebase.
        """
        past = self._past
        shown = self._merge_base(head, [past.base])
        is_on_trunk = self._is_stacked and past.base == past.trunk
        if not (is_on_trunk and shown and suggested) or shown == suggested:
            return shown
        read = objects.read_commits(self._clone, [shown, suggested])
        lower = read[shown].tree, read[suggested].tree
        is_held = lower[1] == past.tree_under_orig
        has_landed = is_held and diffs.contained_in(self._clone, past.trunk, [lower])
        return suggested if has_landed else shown

    def _after_retarget(self, head: Commit, before: str) -> str:
        """A direct PR can move onto a commit that its head holds already, and gain no parent."""
        bases = [self._past.base, self._past.trunk]
        starts = [before, *filter(None, (self._merge_base(head, [base]) for base in bases))]
        # Once the PR below has landed its branch is gone, and only `orig` tells of its tree.
        held = objects.read_commits(self._clone, sorted(self._ancestry.ancestors(head.oid)))
        starts += (oid for oid, commit in held.items() if commit.tree == self._past.tree_under_orig)
        read = objects.read_commits(self._clone, (oid for oid in starts if oid != head.oid))
        paths = diffs.changed_paths(self._clone, {(c.tree, head.tree) for c in read.values()})
        return min(read, key=lambda oid: len(paths[read[oid].tree, head.tree]), default=before)

    def _merge_base(self, head: Commit, bases: Sequence[str]) -> str | None:
        """The nearest, where there are several bases."""
        return history.any_merge_base(self._clone, head.oid, *bases)


def _opens_above(commit: Commit, parent: Commit) -> bool:
    """Whether the messages tell that a stacked PR begins here, for when its first base is gone."""
    ids = change_id(commit), change_id(parent)
    return (
        commit.message.title.startswith("[INITIAL] ")
        or is_base_update(parent)
        or (all(ids) and ids[0] != ids[1])
    )
