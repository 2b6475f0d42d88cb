"""Is git new enough, and may this user work on the repository?"""

import re
from collections.abc import Iterator

from stacktool.git.clone import Clone
from stacktool.git.runner import Runner
from stacktool.model.pulls.pull import Repository
from stacktool.setup.doctor.findings import Finding, advice, failed, ok

_OLDEST_GIT = (2, 34)
_OLDEST_MERGING_GIT = (2, 38)


def check_git(runner: Runner) -> Iterator[Finding]:
    upgrade = "Install git 2.38 or newer."
    output = runner.run("--version").text
    found = re.search(r"\b([0-9]+)\.([0-9]+)(?:\.[0-9]+)?", output)
    if found is None:
        yield advice(f"git gives its version as {output!r:.60}.", "Check that it is 2.38 or newer.")
    elif (version := (int(found[1]), int(found[2]))) < _OLDEST_GIT:
        yield failed(f"git {found[0]} is too old: stacktool needs 2.34.", upgrade)
    elif version < _OLDEST_MERGING_GIT:
        yield advice(f"git {found[0]} can submit, but is too old to land or revert.", upgrade)
    else:
        yield ok(f"Version {found[0]}.")


def check_permission(repository: Repository, clone: Clone) -> Finding:
    slug, viewer = repository.id.slug, repository.viewer
    if repository.is_archived:
        return failed(f"{slug} is archived, so it takes no pull requests.", "Unarchive it.")
    if not repository.viewer_can_push:
        return failed(
            f"{viewer} cannot push to {slug}, where a stack's branches must be.",
            "Ask for write access, or use another account's token.",
        )
    if repository.fork_of and "stacktool.remote" not in clone.settings:
        return failed(
            f"{slug} is a fork of {repository.fork_of}, and PRs would open in the fork.",
            "Name the remote that should get them: `git config stacktool.remote NAME`.",
        )
    return ok(f"{viewer} may push to {slug}.")
