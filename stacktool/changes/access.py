"""Whose comments are trusted in a repository, and who may push to it."""

from typing import TYPE_CHECKING

from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.model.pulls.pull import Comment, Repository
from stacktool.model.remote import RepoId

if TYPE_CHECKING:
    from stacktool.github.client import GitHub


def is_insider(github: "GitHub", repo: RepoId, login: str | None, *, is_app: bool) -> bool:
    """An App, which someone had to install, or an account with write access."""
    return is_app or (login is not None and github.can_write(repo, login))


def is_from_insider(context: Context, comment: Comment) -> bool:
    return is_insider(context.github, context.remote.repo, comment.author, is_app=comment.by_app)


def check_can_push(repository: Repository, hint: str) -> None:
    """`hint` is for one who lacks write access."""
    slug = repository.id.slug
    if repository.is_archived:
        raise RefusedError(f"{slug} is archived, so nothing can be pushed to it.", "Unarchive it.")
    if not repository.viewer_can_push:
        raise RefusedError(f"{repository.viewer} cannot push to {slug}.", hint)
