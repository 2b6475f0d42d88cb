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
    return re.findall(r"^Branch: renamed refs/heads/(\S+) to ", _log(clone, head), re.MULTILINE)


def was_created_from(clone: Clone, head: Head, tracking_ref: str) -> bool:
    """Whether the branch began as a checkout of this remote-tracking branch."""
    names = (tracking_ref, tracking_ref.removeprefix("refs/remotes/"))
    first = _log(clone, head).rstrip("\n").rpartition("\n")[2]
    return first.removeprefix("branch: Created from ") in names


def past_tips(clone: Clone, ref: str) -> set[str]:
    """Revisions for all that a ref points at, or has pointed at according to its reflog."""
    logged = clone.runner.attempt("rev-list", "--walk-reflogs", ref, "--").text.split()
    # A clone logs no first value, so that is only the old side of the oldest entry.
    return {*logged, f"{ref}@{{1980-01-01}}"} if logged else set(clone.read_refs([ref]))


def _log(clone: Clone, head: Head) -> str:
    """The subjects of the branch's reflog, newest first."""
    options = ["--walk-reflogs", "--no-show-signature", "--format=%gs"]
    return clone.runner.attempt("log", *options, head.ref, "--").text


def _tips(clone: Clone, head: Head) -> set[str]:
    past = clone.runner.attempt("rev-list", "--walk-reflogs", head.ref, "--").text.split()
    return {head.oid, *past}
