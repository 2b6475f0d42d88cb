"""`ci run`. Without `--report` each job runs once, and nothing is written to GitHub."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

from stacktool.ci.board import BoardReader
from stacktool.ci.inputs import Contents
from stacktool.ci.jobs import attempt_of, new_claim
from stacktool.ci.machine import Offer, using_machine
from stacktool.ci.records import Result
from stacktool.ci.report import CiReport, notes_about, rows_in_question
from stacktool.ci.rows import Row
from stacktool.ci.running.jobs import Ending, Outcome
from stacktool.ci.scenes import Scene
from stacktool.ci.selection import Selection, select
from stacktool.ci.subjects import of_head
from stacktool.ci.tasks import Tasks
from stacktool.ci.trigger import TriggerOptions, check_can_write, trigger, why_not_reporter
from stacktool.ci.trust import hold_on
from stacktool.ci.verdicts import Judge, Pause, Stage
from stacktool.errors import ConfigError, RefusedError
from stacktool.git import checkout
from stacktool.model.config import CONFIG_FILE
from stacktool.model.lanes import LOCAL
from stacktool.model.words import listed
from stacktool.repo import policy as policies
from stacktool.repo.context import Context


def run_and_report(context: Context, scene: Scene, options: TriggerOptions) -> CiReport:
    """The hook, with this machine as its only executor."""
    check_can_write(scene)
    if refusal := why_not_reporter(scene):
        report = try_scene(context, scene, options.offer, fresh=False, dry_run=options.dry_run)
        return replace(report, notes=(*report.notes, f"{refusal} So none was reported."))
    rows = rows_in_question(scene, BoardReader(context).read(scene).rows)
    _refuse_held(_runnable(rows, scene.choice.lanes))
    report = trigger(context, scene, replace(options, runs_all_here=bool(scene.choice.lanes)))
    return replace(report, rows=tuple(_as_seen_here(row, report) for row in report.rows))


def _as_seen_here(row: Row, report: CiReport) -> Row:
    """A missing device fails this run, but stays off the record: another machine may have it."""
    if not (row.verdict and row.stage is Stage.DUE and row.lane.name in report.lacking_device):
        return row
    words = f"this machine lacks its {row.lane.accelerator} device"
    attempt = attempt_of(new_claim(row.verdict.task), Outcome(Ending.NO_DEVICE, words, 0), 0)
    return replace(row, verdict=replace(row.verdict, stage=Stage.FAILED, attempts=(attempt,)))


def try_scene(
    context: Context, scene: Scene, offer: Offer, *, fresh: bool, dry_run: bool
) -> CiReport:
    """A pass on record is reused, unless the runs are to be `fresh`."""
    board = BoardReader(context).read(scene)
    rows = _runnable(rows_in_question(scene, board.rows), scene.choice.lanes, fresh=fresh)
    if fresh:  # A pass from another commit says nothing of whether this one may run.
        held = partial(hold_on, context, scene, board.tasks)
        rows = [replace(r, hold=held(r.subject, r.verdict.task)) if r.verdict else r for r in rows]
    _refuse_held(rows)
    passed = (row.verdict.task.key for row in rows if row.verdict and row.stage is Stage.PASSED)
    results = {} if fresh else {key: board.judge.results[key] for key in passed}
    pauses = {} if scene.choice.lanes else board.judge.pauses
    report = _run(context, rows, offer, results, pauses, dry_run)
    return replace(report, notes=tuple(notes_about(scene)))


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
        Row(head, selection, judge.of(task) if task else None)
        for selection in chosen
        for task in selection.tasks or [None]
        if not lanes or task in wanted
    ]
    report = _run(context, _runnable(rows, lanes), offer, {}, {}, dry_run)
    edited = checkout.uncommitted_paths(clone, head.tree) - {CONFIG_FILE}
    note = f"Only what is committed is tested, not your edits to {listed(sorted(edited), 3)}."
    return replace(report, notes=(note,) * bool(edited))


def _refuse_held(rows: Sequence[Row]) -> None:
    for row in rows:
        if row.verdict and row.hold:
            raise RefusedError(
                f"{row.title} of {row.subject.name} {row.hold.words}.",
                f"To go on, {row.hold.cure}.",
            )


def _runnable(rows: Sequence[Row], named: Sequence[str], *, fresh: bool = False) -> list[Row]:
    """A lane of another executor runs here only if it is named, or a named one needs it."""
    kept = []
    for row in rows:
        lanes = [task.lane for task in row.verdict.task.with_needs()] if row.verdict else []
        commandless = [lane for lane in lanes if not lane.run]
        remote = [lane for lane in lanes if lane.executor != LOCAL and not named]
        if (elsewhere := commandless or remote) and (fresh or row.stage is not Stage.PASSED):
            lane = elsewhere[-1]
            who = "runs" if lane is row.lane else f"needs {lane.name}, which runs"
            how = "" if commandless else f"; --lane {row.lane.name} runs it here"
            row = Row(row.subject, Selection(row.lane, f"{who} on {lane.executor}{how}"))
        kept.append(row)
    return kept


def _run(
    context: Context,
    rows: Sequence[Row],
    offer: Offer,
    on_record: Mapping[str, Result],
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
            due = [v.task for v in reversed(verdicts.values()) if v.stage is Stage.DUE]
            if dry_run or not (due or running):
                break
            for task in due[: machine.room]:
                claim = new_claim(task, tasks[task.key].subject.number)
                machine.start(claim, task, judge.passes_needed_by(task))
            for key, attempt in machine.wait(None).items():
                results[key] = Result(key, tasks[key].lane.name).adding(attempt)
                tickets.add(attempt.ticket)
    judged = (Row(r.subject, r.selection, r.verdict and judge.of(r.verdict.task)) for r in rows)
    return CiReport(tuple(judged), new_tickets=frozenset(tickets))
