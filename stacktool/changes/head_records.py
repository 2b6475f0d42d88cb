"""What the commits on a stacked PR's `head` branch record: where its diff starts, and its trunk.

A review is tied to one of these commits, so neither can be edited after the review.
"""

import re
from collections.abc import Iterable
from typing import NamedTuple

from stacktool.changes.remote_change import trunk_moved_to
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.text import format_fields, parse_fields

_TRUNK_TRAILER = re.compile(r"^Stacktool-Trunk: v1 (.*)$", re.MULTILINE)


class TrunkTrailer(NamedTuple):
    """The `Stacktool-Trunk` trailer: the branch that a version was submitted for."""

    name: str
    is_default: bool = False

    @classmethod
    def of(cls, head: Commit) -> "TrunkTrailer | None":
        """Older versions of stacktool recorded only a move to another trunk."""
        for words in _TRUNK_TRAILER.findall(head.message.text)[-1:]:
            if name := (fields := parse_fields(words)).get("name"):
                return cls(name, "default" in fields)
        return cls(name) if (name := trunk_moved_to(head)) else None

    def __str__(self) -> str:
        fields = format_fields(name=self.name, default="yes" if self.is_default else None)
        return f"Stacktool-Trunk: v1 {fields}"


class HeadRecords:
    """Reads those records from a PR's commits that the trunk lacks."""

    def __init__(self, commits: Iterable[Commit]) -> None:
        self.commits = {commit.oid: commit for commit in commits}
        self.ancestry = Ancestry({oid: commit.parents for oid, commit in self.commits.items()})

    def line(self, head: str) -> list[Commit]:
        """The head and its first parents, newest first."""
        oids = self.ancestry.first_parents(head)
        return [self.commits[oid] for oid in oids if oid in self.commits]

    def trunk(self, head: str) -> TrunkTrailer | None:
        submitted = (commit for commit in self.line(head) if commit.message.is_poisoned)
        return next(filter(None, map(TrunkTrailer.of, submitted)), None)

    def start(self, head: str) -> str | None:
        """The base that this head was submitted on. None if ghstack's commits do not tell.

        A version on a new base has it as its last parent. Any other keeps the base before it.
        """
        submitted = [commit for commit in self.line(head) if commit.message.is_poisoned]
        has_own_base = any(map(is_base_update, submitted))
        oldest: Commit | None = None
        for commit in submitted:
            ids = change_id(commit), oldest and change_id(oldest)
            if is_base_update(commit) or (all(ids) and ids[0] != ids[1]):
                break
            # Without an id or a base of its own, the line may have run on into the PR below.
            is_own = bool(ids[0]) or has_own_base
            if len(commit.parents) > 1 and (is_own or oldest is None):
                return commit.parents[-1]
            if not is_own:
                return None
            oldest = commit
        return oldest.parents[0] if oldest and oldest.parents else None

    def hides_part(self, head: str, start: str) -> bool:
        """Whether a diff from `start` leaves out some of what this head was submitted with."""
        if start not in self.commits or (recorded := self.start(head)) is None:
            return False
        if recorded in self.commits and self.commits[recorded].tree == self.commits[start].tree:
            return False
        # GitHub's "Update branch" button merges the base in, without a submit.
        by_hand = (commit for commit in self.line(head) if not commit.message.is_poisoned)
        if any(commit.parents[1:] == (start,) for commit in by_hand):
            return False
        return start not in self.ancestry.ancestors(recorded)


def is_base_update(commit: Commit) -> bool:
    """Whether stacktool or ghstack made this commit for a `base` branch."""
    return commit.message.is_poisoned and "(base update)\n" in commit.message.text


def change_id(commit: Commit) -> str | None:
    trailers = (tracking.change_trailer for tracking in commit.message.tracking_groups)
    return next((trailer.id for trailer in trailers if trailer), None)
