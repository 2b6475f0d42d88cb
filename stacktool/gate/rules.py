"""The blockers that need only a pull request's own state."""

from collections.abc import Iterator

from stacktool.changes.divergence import Divergence, PushedOn
from stacktool.changes.landed.state import LandState
from stacktool.gate.approvals import ReviewState
from stacktool.gate.blockers import Blocker, Cause
from stacktool.model.pulls.pull import Feedback, PullRequest, PullState
from stacktool.model.pulls.trunk_rules import TrunkRules
from stacktool.model.words import counted, listed


def closed_blocker(pull: PullRequest, *, can_reopen: bool) -> Blocker:
    new_pull = f"`stacktool unlink {pull.number}`, then `stacktool submit`"
    if pull.state is PullState.MERGED:
        words = f"merged into {pull.base}, but this commit has not landed"
        why = "GitHub's button merges a stacked PR into its own base. " * pull.is_stacked
        return Blocker(Cause.UNUSABLE, words, f"{why}Give the commit a new PR: {new_pull}")
    words = "closed, and this commit has not landed"
    if not pull.slot:
        return Blocker(Cause.CLOSED, words, "reopen it on GitHub")
    if can_reopen:
        return Blocker(Cause.CLOSED, words, "`stacktool submit --reopen`, or drop the commit")
    return Blocker(Cause.UNUSABLE, words, f"drop the commit, or give it a new PR: {new_pull}")


def landed_blocker(pull: PullRequest, land_state: LandState) -> Blocker | None:
    where = land_state.commit.short
    if land_state.reverts:
        cure = f"drop it from the stack, or bring it back: `stacktool reland {pull.number}`"
        return Blocker(Cause.UNUSABLE, f"landed as {where}, but was reverted", cure)
    return None if land_state.is_current else changed_since_landing(pull, land_state)


def changed_since_landing(pull: PullRequest, land_state: LandState) -> Blocker:
    unlink = "" if pull.is_open else f"`stacktool unlink {pull.number}` and "
    cure = f"`stacktool rebase`, then {unlink}`stacktool submit` for what remains"
    return Blocker(
        Cause.UNUSABLE, f"landed as {land_state.commit.short}, but has changed since", cure
    )


def divergence_blocker(divergence: Divergence) -> Blocker:
    if isinstance(divergence, PushedOn):
        commits = listed(f"{commit.short} by {commit.author_name}" for commit in divergence.commits)
        return Blocker(Cause.DIVERGED, f"{divergence.branch} has {commits}, which the commit lacks")
    return Blocker(Cause.DIVERGED, f"a newer version, {divergence.commit.short}, was submitted")


def objections(
    pull: PullRequest, feedback: Feedback, review_state: ReviewState, rules: TrunkRules
) -> Iterator[Blocker]:
    if pull.is_draft:
        cure = "`stacktool submit --ready`" if pull.slot else "mark it as ready for review"
        yield Blocker(Cause.DRAFT, "still a draft", cure)
    if who := listed(review_state.requested_changes):
        cure = "get their approval, or have the review dismissed"
        yield Blocker(Cause.CHANGES_REQUESTED, f"{who} requested changes", cure)
    if rules.resolved_threads and feedback.unresolved_threads:
        threads = counted(feedback.unresolved_threads, "review thread")
        yield Blocker(Cause.THREADS, f"needs {threads} to be resolved")
