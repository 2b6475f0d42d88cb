"""What has been said and done on a pull request, in GitHub's order and by GitHub's clock."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple


@dataclass(frozen=True)
class Post:
    """A comment, or the text of a review."""

    node_id: str
    url: str
    author: str | None  # an App's ends in [bot]
    body: str
    written: datetime
    edited: datetime | None
    own_reactions: frozenset[str]  # those of whoever is reading
    reviewed_head: str | None = None  # of a review
    is_before_retarget: bool = False  # someone else has since changed the PR's base

    @property
    def is_by_app(self) -> bool:
        return (self.author or "").endswith("[bot]")


class Conversation(NamedTuple):
    number: int
    node_id: str
    viewer: str
    posts: tuple[Post, ...]  # oldest first


class BranchPush(NamedTuple):
    head: str
    time: datetime
    actor: str | None
