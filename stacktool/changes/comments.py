"""Finding our own marked comments on a pull request."""

from typing import NamedTuple

from stacktool.changes.access import is_from_insider
from stacktool.context import Context
from stacktool.model.pulls.layout import branch_user
from stacktool.model.pulls.pull import Comment, PullRequest, Repository
from stacktool.model.text import normalize


class MarkedComment(NamedTuple):
    """A comment that a hidden marker lets us find again."""

    pull: PullRequest
    topic: str  # such as "landed COMMIT"; one comment for each
    text: str

    @property
    def body(self) -> str:
        return f"{self.text}\n\n{_marker(self.topic)}"


def marked_comments(
    context: Context, repository: Repository, pull: PullRequest, topic: str
) -> list[Comment]:
    """Oldest first. Anyone can copy the marker, so it matters who wrote it."""
    viewer = branch_user(repository.viewer).lower()
    return [
        comment
        for comment in pull.comments
        if comment.body.rstrip().endswith(f"\n{_marker(topic)}")
        and ((comment.author or "").lower() == viewer or is_from_insider(context, comment))
    ]


def is_posted_once(context: Context, repository: Repository, comment: MarkedComment) -> bool:
    return len(marked_comments(context, repository, comment.pull, comment.topic)) == 1


def is_current(context: Context, repository: Repository, comment: MarkedComment) -> bool:
    """A `MarkedComment` with no text is one that should not be there."""
    found = marked_comments(context, repository, comment.pull, comment.topic)
    return [normalize(c.body) for c in found] == [normalize(comment.body)] * bool(comment.text)


def _marker(topic: str) -> str:
    return f"<!-- stacktool-remark v1 {topic} -->"
