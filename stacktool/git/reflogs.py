"""What a branch used to hold."""

from stacktool.git import history, objects
from stacktool.git.clone import Clone, Head


def has_held(clone: Clone, head: Head, oid: str) -> bool:
    """Whether this commit is in the branch, or was before an amend or a rebase.

    HEAD's reflog would not do, since it also has whatever was merely looked at.
    """
    if not objects.present(clone, [oid]):
        return False
    past = clone.runner.attempt("rev-list", "--walk-reflogs", head.ref, "--").text.split()
    return not history.walk(clone, [oid], {head.oid, *past}, limit=1).parents
