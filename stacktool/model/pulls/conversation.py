"""What has been said and done on a pull request, in GitHub's order and by GitHub's clock."""

from datetime import datetime
from typing import NamedTuple

from stacktool.model.pulls.pull import Repository
from stacktool.model.pulls.timeline import Post


class Conversation(NamedTuple):
    """A PR's comments and the texts of its reviews, as the bot reads them."""

    repository: Repository
    number: int
    node_id: str
    posts: tuple[Post, ...]  # oldest first

    @property
    def viewer(self) -> str:
        return self.repository.viewer


class BranchPush(NamedTuple):
    """One push to a branch, as GitHub recorded it."""

    head: str  # all zeros for a deletion
    time: datetime
    actor: str | None
    before: str | None = None  # None if it created the branch
    branch: str = ""
