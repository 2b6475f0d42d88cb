"""Finding the lands that wait, without reading every PR."""

from collections.abc import Collection, Iterable

from stacktool.bot import pending_lands, records
from stacktool.bot.records import PendingLand
from stacktool.bot.repository import BotRepository
from stacktool.ci import admin, status
from stacktool.ci.rows import JobRow
from stacktool.ci.test_plan import TestTarget, read_test_plan
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.context import Context


def waiting(bot_repo: BotRepository) -> dict[int, tuple[int, ...]]:
    """For each PR that has one, the PRs that would land."""
    numbers = records.numbers_with(bot_repo.github, bot_repo.repo, PendingLand)
    stored = records.read(bot_repo.github, bot_repo.repo, PendingLand, numbers).items()
    return {number: wish.record.pulls if wish.record else (number,) for number, wish in stored}


def keep_indexed(bot_repo: BotRepository, number: int, pulls: Collection[int]) -> bool:
    """No PRs means no wish. True if the index had to change."""
    stored = records.read(bot_repo.github, bot_repo.repo, PendingLand, [number]).get(number)
    wanted = PendingLand(tuple(sorted(pulls))) if pulls else None
    if (stored.record == wanted and wanted) if stored else wanted is None:
        return False
    context = bot_repo.context()
    update = records.update(context, PendingLand, number, stored.oid if stored else None, wanted)
    context.transport.push([[update]])
    return True


def start_wished(
    bot_repo: BotRepository,
    context: Context,
    trunk: str,
    rows: Iterable[JobRow],
    options: TriggerOptions,
) -> list[str]:
    """Each is put on record as asked for, so that any later look carries it on."""
    held_up = {row.subject.number for row in rows if _may_hold_up(row)}
    deeds: list[str] = []
    for top, pulls in pending_lands.waiting(bot_repo).items() if held_up else ():
        if held_up.isdisjoint(pulls):
            continue
        whole = read_test_plan(context, TestTarget(trunk, (top,), is_whole_stack=True))
        if admin.set_aside(context, whole, admin.has_expired):
            test_plan = read_test_plan(context, TestTarget(trunk, (top,), is_routine=True))
            deeds += trigger(context, test_plan, options).done
        lanes = dict.fromkeys(
            row.lane.name
            for row in status.plan(context, whole).rows
            if row.lane.is_top_only and row.is_required and not row.is_satisfied
        )
        if lanes:
            test_plan = read_test_plan(context, TestTarget(trunk, (top,), lanes=tuple(lanes)))
            deeds += trigger(context, test_plan, options).done
    return deeds


def _may_hold_up(row: JobRow) -> bool:
    if row.verdict:
        return admin.has_expired(row.verdict)
    return row.lane.is_top_only and row.lane.is_required and not row.subject.is_top
