"""What a maintainer can decide: run again, disable a lane, or let an outsider's commit run."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from stacktool.ci.job_table import JobTableReader
from stacktool.ci.records import JobResult, Suspension
from stacktool.ci.report import CiReport, rows_in_question
from stacktool.ci.results import ResultStore, Write, may_suspend
from stacktool.ci.rows import JobRow, moment
from stacktool.ci.test_plan import TestPlan, read_test_plan
from stacktool.ci.trigger import TriggerOptions, check_can_write, trigger, why_not_reporter
from stacktool.ci.trust import APPROVAL, is_approved
from stacktool.ci.verdicts import JobStage, JobVerdict
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.plan.retry import until_settled


class RerunRequest(NamedTuple):
    """A wish that may be carried out late, and more than once."""

    id: str
    time: float  # cut to the second


def rerun(
    context: Context, test_plan: TestPlan, options: TriggerOptions, *, failed: bool
) -> CiReport:
    """Sets aside the results of jobs that have ended, and triggers."""
    rows = set_aside(
        context, test_plan, has_failed if failed else has_ended, dry_run=options.dry_run
    )
    report = trigger(context, test_plan, options)
    if options.dry_run:
        again = (f"run {row.title} for {row.subject.name} again" for row in rows)
        return replace(report, done=(*again, *report.done))
    nothing = f"No job has {'failed' if failed else 'ended'}, so none was run again."
    return report if rows else replace(report, notes=(nothing, *report.notes))


def has_ended(verdict: JobVerdict) -> bool:
    return verdict.stage in (JobStage.PASSED, JobStage.EMULATED, JobStage.FAILED)


def has_failed(verdict: JobVerdict) -> bool:
    return verdict.stage is JobStage.FAILED


def has_expired(verdict: JobVerdict) -> bool:
    is_due = verdict.stage in (JobStage.DUE, JobStage.WAITING)
    return is_due and verdict.expired is not None and verdict.expired.round == verdict.round


def set_aside(
    context: Context,
    test_plan: TestPlan,
    is_wanted: Callable[[JobVerdict], bool],
    request: RerunRequest | None = None,
    *,
    dry_run: bool = False,
) -> list[JobRow]:
    """Starts a new round for those jobs. Returns them, with any that `request` has had already."""
    check_can_write(test_plan)
    if refusal := why_not_reporter(test_plan):
        raise RefusedError(refusal, "Ask one of them to run this.")
    reader, store = (
        JobTableReader(context),
        ResultStore(context, test_plan.repository.id, test_plan.policy),
    )
    rounds: dict[str, int] = {}

    def write() -> list[JobRow]:
        job_table = reader.read(test_plan)
        rows, writes = [], {}
        for row in rows_in_question(test_plan, job_table.rows):
            is_named = row.lane.name in test_plan.choice.lanes or not test_plan.choice.lanes
            if not (is_named and (verdict := row.verdict)):
                continue
            key = verdict.task.key
            if (result := job_table.judge.results.get(key)) is None:
                continue
            if verdict.round >= rounds.get(key, math.inf) or _answers(result, request):
                rows.append(row)
            elif is_wanted(verdict) and not _is_newer(verdict, request):
                rows.append(row)
                rounds[key], stored = verdict.round + 1, job_table.shelves.results.get(key)
                renewed = result.in_round(rounds[key], request.id if request else None)
                writes[key] = [Write(JobResult, key, stored.oid if stored else None, renewed)]
        if not dry_run:
            store.write(*writes.values())
        return rows

    return until_settled(context, write)


def _answers(result: JobResult, request: RerunRequest | None) -> bool:
    return request is not None and request.id in result.requests


def _is_newer(verdict: JobVerdict, request: RerunRequest | None) -> bool:
    """Whoever asked had not seen this result."""
    return bool(request and verdict.last and verdict.last.finished >= request.time + 1)


def suspend(
    context: Context, test_plan: TestPlan, lane: str, reason: str, until: float, *, dry_run: bool
) -> bool:
    """False if that was so already."""
    if until <= context.clock.now():
        raise UsageError(f"{moment(until)} is in the past.", "Give --until a later date.")
    return _set_suspension(context, test_plan, lane, Suspension(lane, reason, until), dry_run)


def resume(context: Context, test_plan: TestPlan, lane: str, *, dry_run: bool) -> bool:
    return _set_suspension(context, test_plan, lane, None, dry_run)


def _set_suspension(
    context: Context, test_plan: TestPlan, lane: str, wanted: Suspension | None, dry_run: bool
) -> bool:
    repository, policy = test_plan.repository, test_plan.policy
    policy.check_names([lane], test_plan.config.origin)
    check_can_write(test_plan)
    if not may_suspend(context, repository.id, policy, repository.viewer):
        raise RefusedError(
            f"With ci.reporters set, {repository.viewer} cannot disable or enable a lane.",
            "Ask a reporter or an admin of the repository.",
        )
    store, writes = ResultStore(context, repository.id, policy), []

    def write() -> None:
        stored = store.read(()).suspensions.get(lane)
        if (stored.trusted != wanted or not stored.counts) if stored else wanted:
            writes.append(Write(Suspension, lane, stored.oid if stored else None, wanted))
            if not dry_run:
                store.write(writes[-1:])

    until_settled(context, write)
    return bool(writes)


def approve(context: Context, test_plan: TestPlan, commit: str, *, dry_run: bool) -> bool:
    """Lets the lanes of the scene's last PR run, if its head is still `commit`.

    False if they could already.
    """
    check_can_write(test_plan)
    subject = test_plan.subjects[-1] if test_plan.subjects else None
    if not (subject and subject.pull and subject.head):
        raise UsageError("There is no open pull request with lanes to approve.", "Name its number.")
    # An author can easily make two commits whose ids begin alike, and show the harmless one.
    if subject.head != commit.lower():
        raise RefusedError(
            f"The head of {subject.name} is {subject.head}, not {commit!r:.70}.",
            "Read that commit, and name it by its whole id.",
        )
    if is_approved(test_plan, subject):
        return False

    def post() -> None:
        now = read_test_plan(context, test_plan.choice)
        if not any(each.head == subject.head and is_approved(now, each) for each in now.subjects):
            context.github.post_statuses(
                test_plan.repository.id, [(subject.version.commit, APPROVAL)]
            )

    if not dry_run:
        until_settled(context, post)
    return True
