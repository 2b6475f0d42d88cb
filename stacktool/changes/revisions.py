"""Between revision ids and pull requests on GitHub."""

import re
from collections.abc import Callable

from stacktool.changes.access import is_from_insider
from stacktool.context import Context
from stacktool.model.pulls.pull import Comment, PullRequest
from stacktool.model.remote import RepoId
from stacktool.model.revisions.announcement import read_announcement
from stacktool.model.settings.config import Config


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


_EXPORT_BRANCH = re.compile(r"export-(D[1-9][0-9]{0,11})")
_LARGEST_NUMBER = 2**31 - 1


def ids_of(context: Context, pull: PullRequest, config: Config) -> list[str]:
    if ids := revisions_of(context, pull):
        return ids
    if exported := _EXPORT_BRANCH.fullmatch(pull.head):
        return [exported[1]]
    return [f"D{pull.number}"] if config.numbers_revisions else []


def pulls_of(context: Context, repo: RepoId, revision: str, config: Config) -> list[PullRequest]:
    """The PRs that are this revision, open ones first and then the newest."""
    github, number = context.github, int(revision[1:])
    candidates = github.pulls_that_may_be(repo, revision)
    candidates += github.pulls_from(repo, f"export-{revision}")
    if config.numbers_revisions and 0 < number <= _LARGEST_NUMBER:
        candidates += github.pulls(repo, [number])
    pulls = {pull.number: pull for pull in candidates if revision in ids_of(context, pull, config)}
    return sorted(pulls.values(), key=lambda pull: (not pull.is_open, -pull.number))
