"""Between revision ids and pull requests on GitHub."""

import re

from stacktool.model.config import Config
from stacktool.model.pull import PullRequest
from stacktool.model.remote import RepoId
from stacktool.repo.announcements import revisions_of
from stacktool.repo.context import Context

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
