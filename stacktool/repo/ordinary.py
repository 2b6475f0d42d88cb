"""Which ordinary PRs belong to the current branch."""

from stacktool.git.clone import Clone, Head
from stacktool.git.reflogs import has_held
from stacktool.github.branch_pulls import BranchPull
from stacktool.github.reads import Survey
from stacktool.model.layout import Slot, branch_user


def own_pulls(clone: Clone, survey: Survey, head: Head, trunk: str | None) -> list[BranchPull]:
    """Open ones first. A name alone proves nothing, since anyone's fork can have it."""
    if head.branch is None or Slot.of_branch(head.branch):
        return []
    survey.ask(heads=[head.branch])
    viewer = branch_user(survey.repository.viewer).lower()
    # Work that sits on a local trunk has nothing to do with a PR from the real one.
    is_trunk = head.branch in (trunk, survey.repository.default_branch)

    def is_own(pull: BranchPull) -> bool:
        if (pull.author or "").lower() == viewer:
            return pull.from_fork or not is_trunk
        return pull.is_open and not is_trunk and has_held(clone, head, pull.head_oid)

    return sorted(filter(is_own, survey.from_branch[head.branch]), key=lambda p: not p.is_open)
