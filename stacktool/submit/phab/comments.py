"""Our comments on imported and exported pull requests. They repeat nobody's words."""

from typing import TYPE_CHECKING

from stacktool.changes.revisions import announced_revision, latest_announcement
from stacktool.context import Context
from stacktool.model.pulls.pull import PullRequest

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


def import_comment(login: str, phabricator: "Phabricator", revision: str) -> str:
    link = f"[{revision}]({phabricator.url_of(revision)})"
    return f"`{login}` has imported this pull request into Phabricator as {link}."


def export_comment(phabricator: "Phabricator", revision: str) -> str:
    link = f"[{revision}]({phabricator.url_of(revision)})"
    return f"This pull request was exported from Phabricator, where it is {link}."


def is_announced(context: Context, pull: PullRequest, revision: str, viewer: str) -> bool:
    """One's own comment counts too, even without the write access that would make it trusted."""
    if announced_revision(context, pull) == revision:
        return True
    own = latest_announcement(pull, lambda comment, _: comment.author == viewer)
    return own == revision and not context.github.can_write(context.remote.repo, viewer)
