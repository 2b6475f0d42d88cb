"""Showing a change's lanes on its Phabricator revision."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from stacktool.changes.phabricator_server import find_phabricator, is_configured
from stacktool.changes.revisions import revisions_of
from stacktool.ci.changes import TestedTree
from stacktool.ci.job_table import JobTable
from stacktool.ci.rows import Blame, JobRow
from stacktool.ci.trust import is_from_writer
from stacktool.ci.verdicts import JobStage
from stacktool.context import Context
from stacktool.errors import RemoteError, UnsettledError, UsageError
from stacktool.git.fingerprints import fingerprints
from stacktool.git.patches import apply_patch
from stacktool.phabricator.values import RevisionDiff

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator
    from stacktool.phabricator.harbormaster import UnitResult


def send_results(
    context: Context, job_table: JobTable, subjects: Sequence[TestedTree]
) -> list[str]:
    """Once all of a change's required lanes have ended. Returns notes on what went wrong."""
    test_plan = job_table.test_plan
    linked = [
        (revisions[0], subject)
        for subject in subjects
        if subject.pull and _has_ended(job_table.rows_of(subject))
        if len(revisions := revisions_of(context, subject.pull)) == 1
    ]
    if not linked or test_plan.config.numbers_revisions:
        return []
    notes = []
    try:
        if not is_configured(context, test_plan.trunk, test_plan.config):
            return []
        phabricator = find_phabricator(context, test_plan.trunk, test_plan.config)
        known = phabricator.diffs([revision for revision, _ in linked])
        for revision, subject in linked:
            diff = next(iter(known[revision]), None)
            if diff and _shows(context, job_table, phabricator, diff, subject):
                rows = job_table.rows_of(subject)
                is_green = all(row.is_satisfied for row in rows if row.is_required)
                units = [unit for row in rows for unit in _units(row)]
                report = phabricator.harbormaster.report
                report(revision, "lanes", "pass" if is_green else "fail", units, diff_id=diff.id)
            elif diff:
                notes.append(f"{revision} gets no results: its diff is not that of {subject.name}.")
    except UnsettledError:
        raise
    except (UsageError, RemoteError) as error:
        notes.append(f"Phabricator was not told of the results. {error.message}")
    return notes


def _has_ended(rows: Sequence[JobRow]) -> bool:
    waits = (row.is_under_way or row.stage is JobStage.EMULATED for row in rows if row.is_required)
    return any(row.verdict for row in rows) and not any(waits)


def _shows(
    context: Context,
    job_table: JobTable,
    phabricator: "Phabricator",
    diff: RevisionDiff,
    subject: TestedTree,
) -> bool:
    """Whether the diff is this version of this PR. Any PR can name any revision."""
    record = diff.properties.get("stacktool")
    if not (subject.pull and subject.trees):
        return False
    if not isinstance(record, dict):  # Another tool uploaded it.
        before, after = subject.trees
        return (
            is_from_writer(context, job_table.test_plan, subject)
            and apply_patch(context.clone, before, phabricator.patch(diff)) == after
        )
    fingerprint = fingerprints(context.clone, [subject.trees])[subject.trees]
    return (record.get("pull_id"), record.get("fingerprint")) == (subject.pull.node_id, fingerprint)


def _units(row: JobRow) -> Iterator["UnitResult"]:
    from stacktool.phabricator.harbormaster import UnitResult

    if row.verdict is None or row.is_under_way:
        return
    seconds, details = (row.last.seconds, row.last.reason) if row.last else (None, row.reason)
    if row.stage is JobStage.PASSED:
        yield UnitResult(row.title, "pass", seconds, details)
    elif row.stage is JobStage.FAILED:
        blocks = row.is_required and not row.is_excused
        yield UnitResult(row.title, "fail" if blocks else "unsound", seconds, details)
    else:
        yield UnitResult(row.title, "skip", None, row.reason)
    for blame, failures, _ in row.findings:
        for failure in failures:
            name, details = f"{row.title}: {failure.test}", f"{blame}\n{failure.excerpt}"
            blocks = blame is Blame.NEW and row.is_required
            yield UnitResult(name, "fail" if blocks else "unsound", None, details)
