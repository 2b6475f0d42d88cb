"""What a maintainer can decide: run again, disable a lane, or let an outsider's commit run."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from stacktool.ci.board import BoardReader
from stacktool.ci.records import Result, Suspension
from stacktool.ci.report import CiReport, rows_in_question
from stacktool.ci.rows import Row, moment
from stacktool.ci.scenes import Scene, read_scene
from stacktool.ci.store import Store, Write, may_suspend
from stacktool.ci.trigger import TriggerOptions, check_can_write, trigger, why_not_reporter
from stacktool.ci.trust import APPROVAL, is_approved
from stacktool.ci.verdicts import Stage, Verdict
from stacktool.errors import RefusedError, UsageError
from stacktool.repo.apply import until_settled
from stacktool.repo.context import Context


class Request(NamedTuple):
    """A wish that may be carried out late, and more than once."""

    id: str
    time: float  # cut to the second


def rerun(context: Context, scene: Scene, options: TriggerOptions, *, failed: bool) -> CiReport:
    """Sets aside the results of jobs that have ended, and triggers."""
    rows = set_aside(context, scene, has_failed if failed else has_ended, dry_run=options.dry_run)
    report = trigger(context, scene, options)
    if options.dry_run:
        again = (f"run {row.title} for {row.subject.name} again" for row in rows)
        return replace(report, done=(*again, *report.done))
    nothing = f"No job has {'failed' if failed else 'ended'}, so none was run again."
    return report if rows else replace(report, notes=(nothing, *report.notes))


def has_ended(verdict: Verdict) -> bool:
    return verdict.stage in (Stage.PASSED, Stage.EMULATED, Stage.FAILED)


def has_failed(verdict: Verdict) -> bool:
    return verdict.stage is Stage.FAILED


def has_expired(verdict: Verdict) -> bool:
    is_due = verdict.stage in (Stage.DUE, Stage.WAITING)
    return is_due and verdict.expired is not None and verdict.expired.round == verdict.round


def set_aside(
    context: Context,
    scene: Scene,
    is_wanted: Callable[[Verdict], bool],
    request: Request | None = None,
    *,
    dry_run: bool = False,
) -> list[Row]:
    """Starts a new round for those jobs. Returns them, with any that `request` has had already."""
    check_can_write(scene)
    if refusal := why_not_reporter(scene):
        raise RefusedError(refusal, "Ask one of them to run this.")
    reader, store = BoardReader(context), Store(context, scene.repository.id, scene.policy)
    rounds: dict[str, int] = {}

    def write() -> list[Row]:
        board = reader.read(scene)
        rows, writes = [], {}
        for row in rows_in_question(scene, board.rows):
            is_named = row.lane.name in scene.choice.lanes or not scene.choice.lanes
            if not (is_named and (verdict := row.verdict)):
                continue
            key = verdict.task.key
            if (result := board.judge.results.get(key)) is None:
                continue
            if verdict.round >= rounds.get(key, math.inf) or _answers(result, request):
                rows.append(row)
            elif is_wanted(verdict) and not _is_newer(verdict, request):
                rows.append(row)
                rounds[key], stored = verdict.round + 1, board.shelves.results.get(key)
                renewed = result.in_round(rounds[key], request.id if request else None)
                writes[key] = [Write(Result, key, stored.oid if stored else None, renewed)]
        if not dry_run:
            store.write(*writes.values())
        return rows

    return until_settled(context, write)


def _answers(result: Result, request: Request | None) -> bool:
    return request is not None and request.id in result.requests


def _is_newer(verdict: Verdict, request: Request | None) -> bool:
    """Whoever asked had not seen this result."""
    return bool(request and verdict.last and verdict.last.finished >= request.time + 1)


def suspend(
    context: Context, scene: Scene, lane: str, reason: str, until: float, *, dry_run: bool
) -> bool:
    """False if that was so already."""
    if until <= context.clock.now():
        raise UsageError(f"{moment(until)} is in the past.", "Give --until a later date.")
    return _set_suspension(context, scene, lane, Suspension(lane, reason, until), dry_run)


def resume(context: Context, scene: Scene, lane: str, *, dry_run: bool) -> bool:
    return _set_suspension(context, scene, lane, None, dry_run)


def _set_suspension(
    context: Context, scene: Scene, lane: str, wanted: Suspension | None, dry_run: bool
) -> bool:
    repository, policy = scene.repository, scene.policy
    policy.check_names([lane], scene.config.origin)
    check_can_write(scene)
    if not may_suspend(context, repository.id, policy, repository.viewer):
        raise RefusedError(
            f"With ci.reporters set, {repository.viewer} cannot disable or enable a lane.",
            "Ask a reporter or an admin of the repository.",
        )
    store, writes = Store(context, repository.id, policy), []

    def write() -> None:
        stored = store.read(()).suspensions.get(lane)
        if (stored.trusted != wanted or not stored.counts) if stored else wanted:
            writes.append(Write(Suspension, lane, stored.oid if stored else None, wanted))
            if not dry_run:
                store.write(writes[-1:])

    until_settled(context, write)
    return bool(writes)


def approve(context: Context, scene: Scene, commit: str, *, dry_run: bool) -> bool:
    """Lets the lanes of the scene's last PR run, if its head is still `commit`.

    False if they could already.
    """
    check_can_write(scene)
    subject = scene.subjects[-1] if scene.subjects else None
    if not (subject and subject.pull and subject.head):
        raise UsageError("There is no open pull request with lanes to approve.", "Name its number.")
    # An author can easily make two commits whose ids begin alike, and show the harmless one.
    if subject.head != commit.lower():
        raise RefusedError(
            f"The head of {subject.name} is {subject.head}, not {commit!r:.70}.",
            "Read that commit, and name it by its whole id.",
        )
    if is_approved(scene, subject):
        return False

    def post() -> None:
        now = read_scene(context, scene.choice)
        if not any(each.head == subject.head and is_approved(now, each) for each in now.subjects):
            context.github.post_statuses(scene.repository.id, [(subject.version.commit, APPROVAL)])

    if not dry_run:
        until_settled(context, post)
    return True
