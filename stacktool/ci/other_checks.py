"""The checks on a pull request that are not lanes."""

from collections.abc import Sequence

from stacktool.ci.changes import TestedTree
from stacktool.ci.job_table import JobTable
from stacktool.ci.rows import JobRow
from stacktool.context import Context
from stacktool.model.pulls.pull import Check, CheckState, Feedback
from stacktool.model.remote import RepoId
from stacktool.model.settings.lanes import STATUS_PREFIX

_OUR_PREFIXES = (STATUS_PREFIX, "stacktool-ci/")


def foreign(feedback: Feedback, rows: Sequence[JobRow]) -> list[Check]:
    """Without our statuses, which any writer could post, and the jobs of a lane's own runs."""
    runs = tuple(f"{row.last.url}/" for row in rows if row.last and row.last.url)
    return [
        check
        for check in feedback.checks
        if not (check.app_id is None and check.name.lower().startswith(_OUR_PREFIXES))
        and not (check.url or "").startswith(runs)
    ]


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
    context: Context,
    job_table: JobTable,
    subject: TestedTree,
    known: dict[str, list[Check]] | None = None,
) -> list[Check]:
    """`known` keeps the runs that await approval by head, since each head's cost a request."""
    if not (subject.pull and subject.head):
        return []
    test_plan, pull = job_table.test_plan, subject.pull
    checks = foreign(test_plan.feedback[pull.number], job_table.rows_of(subject))
    if not pull.slot:
        known = {} if known is None else known
        if subject.head not in known:
            known[subject.head] = awaiting_approval(context, test_plan.repository.id, subject.head)
        checks += known[subject.head]
    return sorted(checks, key=lambda check: check.name)
