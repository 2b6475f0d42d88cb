"""What a maintainer can decide: run again, disable a lane, or let an outsider's commit run."""

from dataclasses import replace

from stacktool.ci.board import BoardReader
from stacktool.ci.records import Result, Suspension
from stacktool.ci.report import CiReport, rows_in_question
from stacktool.ci.rows import moment
from stacktool.ci.scenes import Scene, read_scene
from stacktool.ci.store import Store, Write, may_suspend
from stacktool.ci.trigger import TriggerOptions, check_can_write, trigger, why_not_reporter
from stacktool.ci.trust import APPROVAL, is_approved
from stacktool.ci.verdicts import Stage
from stacktool.errors import RefusedError, UsageError
from stacktool.repo.apply import until_settled
from stacktool.repo.context import Context

_ENDED = (Stage.PASSED, Stage.EMULATED, Stage.FAILED)


def rerun(context: Context, scene: Scene, options: TriggerOptions, *, failed: bool) -> CiReport:
    """Sets aside the results of jobs that have ended, and triggers."""
    check_can_write(scene)
    if refusal := why_not_reporter(scene):
        raise RefusedError(refusal, "Ask one of them to run this.")
    reader, store = BoardReader(context), Store(context, scene.repository.id, scene.policy)
    rounds: dict[str, int] = {}

    def set_aside() -> list[str]:
        board = reader.read(scene)
        rows = [
            (row, row.verdict)
            for row in rows_in_question(scene, board.rows)
            if row.verdict and (row.stage is Stage.FAILED if failed else row.stage in _ENDED)
            if row.lane.name in scene.choice.lanes or not scene.choice.lanes
        ]
        writes = {}
        for _, verdict in rows:
            key = verdict.task.key
            if verdict.round < rounds.setdefault(key, verdict.round + 1):
                stored, result = board.shelves.results.get(key), board.judge.results[key]
                renewed = replace(result, round=rounds[key])
                writes[key] = [Write(Result, key, stored.oid if stored else None, renewed)]
        if not options.dry_run:
            store.write(*writes.values())
        return [f"run {row.title} for {row.subject.name} again" for row, _ in rows]

    again = until_settled(context, set_aside)
    report = trigger(context, scene, options)
    if options.dry_run:
        return replace(report, done=(*again, *report.done))
    nothing = f"No job has {'failed' if failed else 'ended'}, so none was run again."
    return report if rounds else replace(report, notes=(nothing, *report.notes))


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
