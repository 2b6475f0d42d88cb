"""The checks on a pull request that are not lanes."""

from stacktool.model.lanes import STATUS_PREFIX
from stacktool.model.pull import Check, CheckState, Feedback, PullRequest
from stacktool.model.remote import RepoId
from stacktool.repo.context import Context

_OUR_PREFIXES = (STATUS_PREFIX, "stacktool-ci/")


def is_ours(check: Check) -> bool:
    """Such a status only mirrors a record, and any writer could have posted it."""
    return check.app_id is None and check.name.lower().startswith(_OUR_PREFIXES)


def foreign(feedback: Feedback) -> list[Check]:
    return [check for check in feedback.checks if not is_ours(check)]


def awaiting_approval(context: Context, repo: RepoId, head: str) -> list[Check]:
    """GitHub leaves these runs out of a commit's checks, which then seem to be all green."""
    runs = context.github.actions.runs(repo, head_sha=head)
    newest = {(run.workflow, run.event): run for run in reversed(runs)}
    return [
        Check(f"{run.workflow} (awaits approval)", CheckState.PENDING, run.url)
        for run in newest.values()
        if run.awaits_approval
    ]


def all_on(
    context: Context, repo: RepoId, pull: PullRequest, head: str, feedback: Feedback
) -> list[Check]:
    held = [] if pull.is_stacked else awaiting_approval(context, repo, head)
    return sorted([*foreign(feedback), *held], key=lambda check: check.name)
