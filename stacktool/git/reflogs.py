"""What a branch used to hold."""

import re

from stacktool.git import history, objects
from stacktool.git.clone import Clone, Head


def has_held(clone: Clone, head: Head, oid: str) -> bool:
    """Whether this commit is in the branch, or was before an amend or a rebase.

    HEAD's reflog would not do, since it also has whatever was merely looked at.
    """
    if not objects.present(clone, [oid]):
        return False
    return not history.walk(clone, [oid], _tips(clone, head), limit=1).parents


def held_beyond(clone: Clone, head: Head, stop: str) -> set[str]:
    """Every commit that the branch has or had, and that `stop` does not reach."""
    return set(history.walk(clone, _tips(clone, head), [stop]).parents)


def former_names(clone: Clone, head: Head) -> list[str]:
    """The branch's names from before a `git branch --move`."""
    options = ["--walk-reflogs", "--no-show-signature", "--format=%gs"]
    log = clone.runner.attempt("log", *options, head.ref, "--").text
    return re.findall(r"^Branch: renamed refs/heads/(\S+) to ", log, re.MULTILINE)


def _tips(clone: Clone, head: Head) -> set[str]:
    past = clone.runner.attempt("rev-list", "--walk-reflogs", head.ref, "--").text.split()
    return {head.oid, *past}
