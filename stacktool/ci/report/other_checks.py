"""The checks on a pull request that are not lanes."""

from collections.abc import Sequence

from stacktool.ci.jobs.rows import JobRow
from stacktool.ci.jobs.table import JobTable
from stacktool.ci.select.tested_tree import TestedTree
from stacktool.context import Context
from stacktool.model.pulls.pull import Check, CheckState, Feedback
from stacktool.model.remote import RepoId
from stacktool.model.settings.lanes import NOTICE_WORKFLOW, STATUS_PREFIX

_OUR_PREFIXES = (STATUS_PREFIX, "stacktool-ci/")


def without_lanes(feedback: Feedback, rows: Sequence[JobRow]) -> list[Check]:
    """The checks, less our own statuses, which any writer could post, and the lanes' runs."""
    runs = tuple(f"{row.last.url}/" for row in rows if row.last and row.last.url)
    return [
        check
        for check in feedback.checks
        if not (check.app_id is None and check.name.lower().startswith(_OUR_PREFIXES))
        and not (check.url or "").startswith(runs)
    ]


def awaiting_approval(context: Context, repo: RepoId, head: str) -> list[Check]:
    """Workflow runs that await approval. GitHub leaves them out of a commit's checks."""
    runs = context.github.actions.runs(repo, head_sha=head)
    newest = {(run.workflow, run.event): run for run in reversed(runs)}
    return [
        Check(f"{run.workflow} (awaits approval)", CheckState.PENDING, run.url)
        for run in newest.values()
        if run.awaits_approval and run.workflow != NOTICE_WORKFLOW
    ]


def other_checks_on(
    context: Context,
    table: JobTable,
    subject: TestedTree,
    cache: dict[str, list[Check]] | None = None,
) -> list[Check]:
    """A PR's other checks, by name. `cache` keeps `awaiting_approval` for each head."""
    if not (subject.pull and subject.head):
        return []
    test_plan, pull = table.test_plan, subject.pull
    checks = without_lanes(test_plan.feedback[pull.number], table.rows_of(subject))
    if not pull.slot:
        cache = {} if cache is None else cache
        if subject.head not in cache:
            cache[subject.head] = awaiting_approval(context, test_plan.repository.id, subject.head)
        checks += cache[subject.head]
    return sorted(checks, key=lambda check: check.name)
