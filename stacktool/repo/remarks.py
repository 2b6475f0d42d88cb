"""Comments that a PR gets exactly once, however many processes try."""

from collections.abc import Sequence
from typing import NamedTuple

from stacktool.model.layout import branch_user
from stacktool.model.pull import Comment, PullRequest, Repository
from stacktool.model.text import normalize
from stacktool.repo.access import is_from_insider
from stacktool.repo.context import Context


class Remark(NamedTuple):
    pull: PullRequest
    topic: str  # such as "landed COMMIT"; one comment for each
    text: str

    @property
    def body(self) -> str:
        return f"{self.text}\n\n{_marker(self.topic)}"


def remarks_on(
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


def is_settled(context: Context, repository: Repository, remark: Remark) -> bool:
    return len(remarks_on(context, repository, remark.pull, remark.topic)) == 1


def post_once(context: Context, repository: Repository, remarks: Sequence[Remark]) -> None:
    """GitHub has no conditional comment, so doubles are taken back afterwards."""
    github = context.github
    due = [r for r in remarks if not remarks_on(context, repository, r.pull, r.topic)]
    github.add_comments([(remark.pull, remark.body) for remark in due])
    numbers = list(dict.fromkeys(remark.pull.number for remark in remarks))
    now = {pull.number: pull for pull in github.pulls(repository.id, numbers)}
    for remark in remarks:
        for double in remarks_on(context, repository, now[remark.pull.number], remark.topic)[1:]:
            github.delete_comment(remark.pull, double)


def is_current(context: Context, repository: Repository, remark: Remark) -> bool:
    """A remark with no text is one that should not be there."""
    found = remarks_on(context, repository, remark.pull, remark.topic)
    return [normalize(c.body) for c in found] == [normalize(remark.body)] * bool(remark.text)


def keep_current(context: Context, repository: Repository, remarks: Sequence[Remark]) -> None:
    """Leaves each PR with one comment on the topic, edited in place to say this."""
    edits, unsaid = [], []
    for remark in remarks:
        found = remarks_on(context, repository, remark.pull, remark.topic)
        kept = found[: bool(remark.text)]
        for surplus in found[len(kept) :]:
            context.github.delete_comment(remark.pull, surplus)
        if kept and normalize(kept[0].body) != normalize(remark.body):
            edits.append((remark.pull, kept[0], remark.body))
        elif remark.text and not kept:
            unsaid.append(remark)
    context.github.edit_comments(edits)
    if unsaid:
        post_once(context, repository, unsaid)


def _marker(topic: str) -> str:
    return f"<!-- stacktool-remark v1 {topic} -->"
