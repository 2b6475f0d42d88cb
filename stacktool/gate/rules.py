"""The rules that every pull request must meet before it lands."""

from collections.abc import Iterator, Sequence

from stacktool.gate.approvals import Standing
from stacktool.gate.blockers import Blocker, Cause
from stacktool.model.config import Config
from stacktool.model.pull import CheckState, Feedback, PullRequest, PullState
from stacktool.model.words import counted, listed
from stacktool.repo.divergence import Divergence, PushedOn


def closed_blocker(pull: PullRequest, *, can_reopen: bool) -> Blocker:
    if pull.state is PullState.MERGED:
        return Blocker(Cause.UNUSABLE, f"merged into {pull.base}, but this commit has not landed")
    cause = Cause.CLOSED if can_reopen else Cause.UNUSABLE
    return Blocker(cause, "closed, and this commit has not landed")


def divergence_blocker(divergence: Divergence) -> Blocker:
    if isinstance(divergence, PushedOn):
        commits = listed(f"{commit.short} by {commit.author_name}" for commit in divergence.commits)
        return Blocker(Cause.DIVERGED, f"{divergence.branch} has {commits}, which the commit lacks")
    return Blocker(Cause.DIVERGED, f"a newer version, {divergence.commit.short}, was submitted")


def pull_blockers(
    pull: PullRequest, feedback: Feedback, standing: Standing, config: Config
) -> Iterator[Blocker]:
    if not pull.is_stacked:
        wanted = f"; set it back to {pull.slot.base}" if pull.slot else ""
        yield Blocker(Cause.UNUSABLE, f"its base is {pull.base}, so it shows another diff{wanted}")
    if pull.is_draft:
        yield Blocker(Cause.DRAFT, "still a draft")
    if standing.requested_changes:
        who = listed(standing.requested_changes)
        yield Blocker(Cause.CHANGES_REQUESTED, f"{who} requested changes")
    if blocker := _approval_blocker(standing, config):
        yield blocker
    for state, cause, verb in (
        (CheckState.FAILED, Cause.FAILING_CHECKS, "failed"),
        (CheckState.PENDING, Cause.PENDING_CHECKS, "still pending"),
    ):
        if checks := feedback.checks_in(state):
            names = listed(check.name for check in checks)
            yield Blocker(cause, f"{counted(len(checks), 'check')} {verb}: {names}")


def _approval_blocker(standing: Standing, config: Config) -> Blocker | None:
    stale = () if config.keep_stale_approvals else standing.approved_earlier
    given = len(standing.approved) + len(standing.approved_earlier) - len(stale)
    if (missing := config.approvals - given) <= 0:
        return None
    wanted = counted(missing, "more approval" if given else "approval")
    words = f"needs {wanted} from someone with write access"
    if stale:
        words += f"; the diff has changed since {listed(stale)} approved (land.stale_approvals)"
    return Blocker(Cause.APPROVAL, words)


def with_stack_order(names: Sequence[str], own: Sequence[list[Blocker]]) -> list[list[Blocker]]:
    """A change also waits for the lowest blocked one below it."""
    lowest = next((index for index, blockers in enumerate(own) if blockers), len(own))
    return [
        [*blockers, Blocker(Cause.BELOW, f"waits for {names[lowest]} below it")]
        if index > lowest
        else blockers
        for index, blockers in enumerate(own)
    ]
