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
    is_edited: bool
    own_reactions: frozenset[str]  # those of whoever is reading
    is_before_retarget: bool = False  # someone else has since changed the PR's base


class Push(NamedTuple):
    before: str
    after: str
    time: datetime
    actor: str | None
