"""The checks on a pull request that are not lanes."""

from collections.abc import Sequence

from stacktool.ci.jobs.rows import JobRow
from stacktool.ci.jobs.table import JobTable
from stacktool.ci.select.tested_tree import TestedTree
from stacktool.model.pulls.pull import Check, Feedback
from stacktool.model.settings.lanes import STATUS_PREFIX

_OUR_PREFIXES = (STATUS_PREFIX, "stacktool-ci/")


def without_lanes(feedback: Feedback, rows: Sequence[JobRow]) -> list[Check]:
    """The checks, less our own statuses, which any writer could post, and the lanes' runs."""
    runs = tuple(f"{row.last.url}/" for row in rows if row.last and row.last.url)
    return [
        check
        for check in feedback.checks
        if not (check.app_id is None and check.name.lower().startswith(_OUR_PREFIXES))
        and not f"{check.url}/".startswith(runs)
    ]


def other_checks_on(table: JobTable, subject: TestedTree) -> list[Check]:
    """A PR's other checks, by name."""
    if not (subject.pull and subject.head):
        return []
    checks = without_lanes(table.test_plan.feedback[subject.pull.number], table.rows_of(subject))
    return sorted(checks, key=lambda check: check.name)
