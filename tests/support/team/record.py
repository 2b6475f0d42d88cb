"""The truth about one repository, and what follows from it. Nothing here comes from stacktool.

A trunk commit is known by its position, from 0. Where a method answers True, False or None, None
means that the docs allow either answer.
"""

from dataclasses import dataclass, field, replace

from tests.support.team.trees import WHOLE, Spot, SpotConflictError, diff_of, interdiff, patched

AUTHORS = ("alice", "bob", "dave")
MAINTAINER, REVIEWER = "carol", "erin"
SETTINGS = Spot(".stacktool.toml", WHOLE)
HAND_OFF = "@importer take it"


def settings_for(route):
    return f'[land]\nvia = "{route}"\n[land.external]\ncomment = "{HAND_OFF}"'


def all_of(*verdicts):
    return False if False in verdicts else None if None in verdicts else True


@dataclass(frozen=True)
class RecordedVersion:
    """What a PR showed at one time, and what it stood on."""

    diff: dict
    parent: dict  # a tree
    base: int
    below: tuple["LocalCopy", ...]
    is_pushed: bool = False  # straight to the head branch

    @property
    def tree(self):
        return patched(self.parent, self.diff)


@dataclass(eq=False)
class RecordedChange:
    """One change over its whole life."""

    title: str
    author: str
    core: Spot  # Every version has a line here, so no amendment amounts to a revert.
    pr: int | None = None
    is_open: bool = False
    versions: list[RecordedVersion] = field(default_factory=list)
    approved: dict | None = None  # a diff
    co_authors: set[str] = field(default_factory=set)
    landed_version: int | None = None
    is_squashed: bool = False
    # The trunk commits that landed it, reverted it, relanded it, and so on by turns.
    history: list[int] = field(default_factory=list)

    def __str__(self):
        return f"{self.title} (#{self.pr})" if self.pr else self.title

    @property
    def latest(self):
        return self.versions[-1]

    @property
    def landed_diff(self):
        return self.versions[self.landed_version].diff

    @property
    def landings(self):
        return tuple(self.history[::2])

    @property
    def is_on_trunk(self):
        return len(self.history) % 2 == 1

    def was_on_trunk_at(self, position):
        return sum(commit <= position for commit in self.history) % 2 == 1

    @property
    def is_in_review(self):
        """Also after a revert, if the PR is open."""
        return self.is_open and not self.is_on_trunk

    @property
    def is_in_first_review(self):
        return self.is_in_review and not self.history

    @property
    def has_changed_since_landing(self):
        return bool(self.history) and self.latest.diff != self.landed_diff

    @property
    def awaits_closing(self):
        """It was applied by hand. `land` closes no PR on that evidence, and those above wait."""
        return self.is_open and self.is_on_trunk and not self.has_changed_since_landing

    @property
    def state(self):
        if self.is_on_trunk:
            return "relanded" if self.history[1:] else "landed"
        return "in-review" if self.is_open else "reverted" if self.history else "abandoned"

    @property
    def unlanded_below(self):
        return [copy.change for copy in self.latest.below if not copy.change.is_on_trunk]


@dataclass(frozen=True)
class LocalCopy:
    """One person's commit of a change."""

    change: RecordedChange
    diff: dict
    version: int | None = None  # the last that this copy submitted, checked out or pulled
    is_moved: bool = False  # Its parent's tree is no longer that version's.
    is_remainder: bool = False  # A rebase has taken out the part that landed.

    def unlanded_part(self, position):
        """Its holder's own edits, and those of versions newer than the one that landed."""
        change = self.change
        if self.is_remainder or not change.was_on_trunk_at(position):
            return self.diff
        return interdiff(change.versions[min(self.version, change.landed_version)].diff, self.diff)

    @property
    def is_current(self):
        return self.version == len(self.change.versions) - 1

    @property
    def is_as_submitted(self):
        """Diffs aside. The record does not follow messages, to which `pull` adds co-authors."""
        return True if self.is_current and not self.change.co_authors else None

    @property
    def lacks_edits(self):
        """Of its PR. One that is not current may lack no more than a rebase."""
        own, *newer = self.change.versions[self.version :]
        return any(version.diff != own.diff for version in newer)


@dataclass(frozen=True)
class RecordedStack:
    """One person's branch."""

    base: int = 0
    copies: tuple[LocalCopy, ...] = ()

    def copy_of(self, change):
        return next((copy for copy in self.copies if copy.change is change), None)

    def with_copy(self, place, copy):
        return replace(self, copies=(*self.copies[:place], copy, *self.copies[place + 1 :]))


class TeamRecord:
    """The trunk's trees, everyone's stacks, and the changes that have a PR."""

    def __init__(self, first_tree):
        self.trunk = [first_tree]
        self.stacks = {login: RecordedStack() for login in (*AUTHORS, MAINTAINER)}
        self.changes = []
        self.pulls_opened = 0

    @property
    def tip(self):
        return len(self.trunk) - 1

    @property
    def in_first_review(self):
        return [change for change in self.changes if change.is_in_first_review]

    def add_to_trunk(self, *diffs):
        self.trunk.append(patched(self.trunk[-1], *diffs))
        return self.trunk[-1]

    def add_landing(self, *changes, version=None):
        """One trunk commit that lands these. Returns its tree."""
        for change in changes:
            change.landed_version = len(change.versions) - 1 if version is None else version
            change.is_squashed = len(changes) > 1
            change.history.append(self.tip + 1)
        return self.add_to_trunk(*(change.landed_diff for change in changes))

    def next_pull(self):
        self.pulls_opened += 1
        return self.pulls_opened

    def trees_of(self, stack):
        """That of its base, then that of each commit."""
        trees = [self.trunk[stack.base]]
        for copy in stack.copies:
            trees.append(patched(trees[-1], copy.diff))
        return trees

    def rebased(self, stack, onto):
        """None at a conflict."""
        tree, copies = self.trunk[onto], []
        for copy in stack.copies:
            change = copy.change
            try:
                after = patched(tree, copy.unlanded_part(onto))
            except SpotConflictError:
                return None
            if diff := diff_of(tree, after):
                is_moved = bool(change.pr) and change.versions[copy.version].parent != tree
                is_remainder = copy.is_remainder or change.was_on_trunk_at(onto)
                copies.append(LocalCopy(change, diff, copy.version, is_moved, is_remainder))
            tree = after
        return RecordedStack(onto, tuple(copies))

    def has_landed(self, copy):
        """Whether nothing of this copy is left to land."""
        if not copy.change.is_on_trunk:
            return False
        if not (rest := copy.unlanded_part(self.tip)):
            return True
        # The rest may have gone in as a PR of its own.
        is_there = all(self.trunk[-1].get(spot) == new for spot, (_, new) in rest.items())
        return None if is_there else False

    def can_land(self, change):
        """Along with the PRs below it, as GitHub shows them."""
        if not change.is_in_review or change.latest.is_pushed:
            return False
        below = change.unlanded_below
        verdicts = [_can_be_landed_on(copy) for copy in change.latest.below]
        if below:
            verdicts += [self.can_land(below[-1]), below[-1].unlanded_below == below[:-1]]
        try:
            patched(self.trunk[-1], *(each.latest.diff for each in (*below, change)))
        except SpotConflictError:
            return False
        return all_of(*verdicts)

    def readiness(self, stack):
        """For each commit, whether `land` would take it, or find that it has landed."""
        verdicts, below, so_far = [], [], True
        for copy in stack.copies:
            change, has_landed = copy.change, self.has_landed(copy)
            if has_landed is not False:
                verdicts.append(has_landed)
                so_far = all_of(so_far, has_landed)
                continue
            if not change.is_in_review or copy.lacks_edits or copy.diff != change.latest.diff:
                so_far = False
            else:
                is_in_place = change.unlanded_below == below
                so_far = all_of(so_far, self.can_land(change), copy.is_as_submitted, is_in_place)
            verdicts.append(so_far)
            below.append(change)
        return verdicts


def _can_be_landed_on(copy):
    """Whether this copy, as a commit below a PR, lets that PR land."""
    change = copy.change
    if change.awaits_closing:
        return False
    if change.has_changed_since_landing:
        return copy.diff == change.landed_diff or None
    # No PR has shown an old version on a new parent.
    return not copy.is_moved or copy.diff == change.latest.diff or None
