"""`ci run`. Without `--report` each job runs once, and nothing is written to GitHub."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from stacktool.changes import policy as policies
from stacktool.ci.changes import of_head
from stacktool.ci.executors.jobs import Ending, JobOutcome
from stacktool.ci.executors.machine import Offer, using_machine
from stacktool.ci.inputs import Contents
from stacktool.ci.job_table import JobTableReader
from stacktool.ci.jobs import attempt_of, new_claim
from stacktool.ci.records import JobResult
from stacktool.ci.report import CiReport, notes_about, rows_in_question
from stacktool.ci.rows import JobRow
from stacktool.ci.select import LaneSelection, select
from stacktool.ci.tasks import Tasks
from stacktool.ci.test_plan import TestPlan
from stacktool.ci.trigger import TriggerOptions, check_can_write, trigger, why_not_reporter
from stacktool.ci.trust import hold_on
from stacktool.ci.verdicts import JobStage, Judge, Pause
from stacktool.context import Context
from stacktool.errors import ConfigError, RefusedError
from stacktool.git import checkout
from stacktool.model.settings.config import CONFIG_FILE
from stacktool.model.settings.lanes import LOCAL
from stacktool.model.words import listed


def run_and_report(context: Context, test_plan: TestPlan, options: TriggerOptions) -> CiReport:
    """The hook, with this machine as its only executor."""
    check_can_write(test_plan)
    if refusal := why_not_reporter(test_plan):
        report = try_scene(context, test_plan, options.offer, fresh=False, dry_run=options.dry_run)
        return replace(report, notes=(*report.notes, f"{refusal} So none was reported."))
    rows = rows_in_question(test_plan, JobTableReader(context).read(test_plan).rows)
    _refuse_held(_runnable(rows, test_plan.choice.lanes))
    report = trigger(
        context, test_plan, replace(options, runs_all_here=bool(test_plan.choice.lanes))
    )
    return replace(report, rows=tuple(_as_seen_here(row, report) for row in report.rows))


def _as_seen_here(row: JobRow, report: CiReport) -> JobRow:
    """A missing device fails this run, but stays off the record: another machine may have it."""
    if not (row.verdict and row.stage is JobStage.DUE and row.lane.name in report.lacking_device):
        return row
    words = f"this machine lacks its {row.lane.accelerator} device"
    attempt = attempt_of(new_claim(row.verdict.task), JobOutcome(Ending.NO_DEVICE, words, 0), 0)
    return replace(row, verdict=replace(row.verdict, stage=JobStage.FAILED, attempts=(attempt,)))


def try_scene(
    context: Context, test_plan: TestPlan, offer: Offer, *, fresh: bool, dry_run: bool
) -> CiReport:
    """A pass on record is reused, unless the runs are to be `fresh`."""
    job_table = JobTableReader(context).read(test_plan)
    rows = _runnable(
        rows_in_question(test_plan, job_table.rows), test_plan.choice.lanes, fresh=fresh
    )
    if fresh:  # A pass from another commit says nothing of whether this one may run.
        held = partial(hold_on, context, test_plan, job_table.tasks)
        rows = [replace(r, hold=held(r.subject, r.verdict.task)) if r.verdict else r for r in rows]
    _refuse_held(rows)
    passed = (row.verdict.task.key for row in rows if row.verdict and row.stage is JobStage.PASSED)
    results = {} if fresh else {key: job_table.judge.results[key] for key in passed}
    pauses = {} if test_plan.choice.lanes else job_table.judge.pauses
    report = _run(context, rows, offer, results, pauses, dry_run)
    return replace(report, notes=tuple(notes_about(test_plan)))


def try_head(context: Context, lanes: Sequence[str], offer: Offer, *, dry_run: bool) -> CiReport:
    """Offline: HEAD, under the checkout's own configuration."""
    clone, config = context.clone, policies.local_config(context.clone)
    if not config.lanes:
        raise ConfigError(
            f"This checkout has no lanes in {CONFIG_FILE}.", "`stacktool init` writes an example."
        )
    config.ci.check_names(lanes, CONFIG_FILE)
    head, tasks = of_head(clone), Tasks(Contents(clone), config.ci, None)
    judge = Judge(context.clock.now())
    chosen = select(config.ci, tasks, head, (), lanes)
    named = (task for each in chosen if each.lane.name in lanes for task in each.tasks)
    wanted = {each for task in named for each in task.with_needs()}
    rows = [
        JobRow(head, selection, judge.of(task) if task else None)
        for selection in chosen
        for task in selection.tasks or [None]
        if not lanes or task in wanted
    ]
    report = _run(context, _runnable(rows, lanes), offer, {}, {}, dry_run)
    edited = checkout.uncommitted_paths(clone, head.tree) - {CONFIG_FILE}
    note = f"Only what is committed is tested, not your edits to {listed(sorted(edited), 3)}."
    return replace(report, notes=(note,) * bool(edited))


def _refuse_held(rows: Sequence[JobRow]) -> None:
    for row in rows:
        if row.verdict and row.hold:
            raise RefusedError(
                f"{row.title} of {row.subject.name} {row.hold.words}.",
                f"To go on, {row.hold.cure}.",
            )


def _runnable(rows: Sequence[JobRow], named: Sequence[str], *, fresh: bool = False) -> list[JobRow]:
    """A lane of another executor runs here only if it is named, or a named one needs it."""
    kept = []
    for row in rows:
        lanes = [task.lane for task in row.verdict.task.with_needs()] if row.verdict else []
        commandless = [lane for lane in lanes if not lane.run]
        remote = [lane for lane in lanes if lane.executor != LOCAL and not named]
        if (elsewhere := commandless or remote) and (fresh or row.stage is not JobStage.PASSED):
            lane = elsewhere[-1]
            who = "runs" if lane is row.lane else f"needs {lane.name}, which runs"
            how = "" if commandless else f"; --lane {row.lane.name} runs it here"
            row = JobRow(row.subject, LaneSelection(row.lane, f"{who} on {lane.executor}{how}"))
        kept.append(row)
    return kept


def _run(
    context: Context,
    rows: Sequence[JobRow],
    offer: Offer,
    on_record: Mapping[str, JobResult],
    pauses: Mapping[str, Pause],
    dry_run: bool,
) -> CiReport:
    results, now, tickets = dict(on_record), context.clock.now(), set[str]()
    tasks = {row.verdict.task.key: row for row in reversed(rows) if row.verdict}
    with using_machine(context, offer) as machine:
        while True:
            running = {claim.name: claim for claim in machine.claims}
            judge = Judge(now, results, running, pauses, retries=False)
            verdicts = {key: judge.of(r.verdict.task) for key, r in tasks.items() if r.verdict}
            due = [v.task for v in reversed(verdicts.values()) if v.stage is JobStage.DUE]
            if dry_run or not (due or running):
                break
            for task in due[: machine.room]:
                claim = new_claim(task, tasks[task.key].subject.number)
                machine.start(claim, task, judge.passes_needed_by(task))
            for key, attempt in machine.wait(None).items():
                results[key] = JobResult(key, tasks[key].lane.name).adding(attempt)
                tickets.add(attempt.ticket)
    judged = (JobRow(r.subject, r.selection, r.verdict and judge.of(r.verdict.task)) for r in rows)
    return CiReport(tuple(judged), new_tickets=frozenset(tickets))
