"""The jobs that a waiting `land` needs, and that the hook would not start unasked."""

from collections.abc import Iterable

from stacktool.bot import wishes
from stacktool.bot.station import Station
from stacktool.ci import operating, watching
from stacktool.ci.rows import Row
from stacktool.ci.scenes import Choice, read_scene
from stacktool.ci.trigger import TriggerOptions, trigger
from stacktool.repo.context import Context


def start_wished(
    station: Station, context: Context, trunk: str, rows: Iterable[Row], options: TriggerOptions
) -> list[str]:
    """Each is put on record as asked for, so that any later look carries it on."""
    held_up = {row.subject.number for row in rows if _may_hold_up(row)}
    deeds: list[str] = []
    for top, pulls in wishes.waiting(station).items() if held_up else ():
        if held_up.isdisjoint(pulls):
            continue
        whole = read_scene(context, Choice(trunk, (top,), is_whole_stack=True))
        if operating.set_aside(context, whole, operating.has_expired):
            scene = read_scene(context, Choice(trunk, (top,), is_routine=True))
            deeds += trigger(context, scene, options).done
        lanes = dict.fromkeys(
            row.lane.name
            for row in watching.plan(context, whole).rows
            if row.lane.is_top_only and row.is_required and not row.is_satisfied
        )
        if lanes:
            scene = read_scene(context, Choice(trunk, (top,), lanes=tuple(lanes)))
            deeds += trigger(context, scene, options).done
    return deeds


def _may_hold_up(row: Row) -> bool:
    if row.verdict:
        return operating.has_expired(row.verdict)
    return row.lane.is_top_only and row.lane.is_required and not row.subject.is_top
