"""Which revision a pull request says it is."""

from collections.abc import Callable

from stacktool.model.announcement import read_announcement
from stacktool.model.pull import Comment, PullRequest
from stacktool.repo.access import is_from_insider
from stacktool.repo.context import Context


def revisions_of(context: Context, pull: PullRequest) -> list[str]:
    """The ids in the body, then the announced one. More than one is a mistake."""
    announced = announced_revision(context, pull)
    return list(dict.fromkeys([*(f.id for f in pull.body.revisions), *filter(None, [announced])]))


def announced_revision(context: Context, pull: PullRequest) -> str | None:
    """The latest announcement that was not taken back. Anyone can comment, so it matters who."""
    in_body = {field.id for field in pull.body.revisions}

    def is_trusted(comment: Comment, revision: str) -> bool:
        return revision in in_body or is_from_insider(context, comment)

    return latest_announcement(pull, is_trusted)


def latest_announcement(
    pull: PullRequest, is_trusted: Callable[[Comment, str], bool]
) -> str | None:
    detached: set[str] = set()
    for comment in reversed(pull.comments):
        said = read_announcement(comment.body)
        if said is None or said.revision in detached:
            continue
        if said.attaches and is_trusted(comment, said.revision):
            return said.revision
        if not said.attaches and (comment.author == pull.author or is_trusted(comment, "")):
            detached.add(said.revision)
    return None
