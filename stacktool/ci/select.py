"""Which lanes a change needs, and why."""

from collections.abc import Collection
from typing import NamedTuple

from stacktool.ci.changes import TestedTree
from stacktool.ci.tasks import Task, Tasks
from stacktool.model.settings.lanes import CiPolicy, Lane
from stacktool.model.words import listed


class LaneSelection(NamedTuple):
    lane: Lane
    reason: str
    tasks: tuple[Task, ...] = ()  # none if the lane is skipped
    is_put_off: bool = False  # skipped for now, though the change touches its paths
    was_asked_for: bool = False
    is_a_need: bool = False  # selected only for another lane's sake


def select(
    policy: CiPolicy,
    tasks: Tasks,
    subject: TestedTree,
    labels: Collection[str],
    asked: Collection[str] = (),
) -> list[LaneSelection]:
    """One for each lane, in the policy's order. Labels are in lower case."""
    chosen = {n: _own(lane, tasks, subject, labels, asked) for n, lane in policy.lanes.items()}
    for name in reversed(chosen):
        for need in (need for task in chosen[name].tasks for need in task.needs):
            own = chosen[need.lane.name]
            if not own.tasks:
                asked_for = chosen[name].was_asked_for
                own = LaneSelection(
                    need.lane, f"needed by {name}", was_asked_for=asked_for, is_a_need=True
                )
            if need not in own.tasks:
                chosen[need.lane.name] = own._replace(tasks=(*own.tasks, need))
    return list(chosen.values())


def _own(
    lane: Lane, tasks: Tasks, subject: TestedTree, labels: Collection[str], asked: Collection[str]
) -> LaneSelection:
    def selected(reason: str) -> LaneSelection:
        return LaneSelection(lane, reason, tuple(tasks.of(lane, subject.version)))

    if lane.label.lower() in labels:
        return selected(f"labelled {lane.label}")
    by_rules = _by_rules(lane, tasks, subject)
    if lane.name in asked and not by_rules.tasks:
        return selected("asked for")._replace(was_asked_for=True)
    return by_rules


def _by_rules(lane: Lane, tasks: Tasks, subject: TestedTree) -> LaneSelection:
    if lane.is_on_demand:
        return LaneSelection(lane, f"on demand: add the label {lane.label}")
    reason = "every lane applies"
    if lane.is_top_only and not subject.is_top:
        return LaneSelection(lane, "runs only at the top of the stack")
    if subject.parent_tree:
        whole = subject.base if lane.is_top_only else None
        before = whole.tree if whole else subject.parent_tree
        if not (touched := tasks.contents.touched(lane.paths, before, subject.tree)):
            return LaneSelection(lane, "touches none of its paths")
        reason = f"{'the stack ' * bool(whole)}touches {listed(touched, 1)}"
    own = tuple(tasks.of(lane, subject.version))
    is_costly = any(each.lane.uses_accelerator for each in own[0].with_needs())
    if is_costly and subject.pull and subject.pull.is_draft:
        return LaneSelection(lane, f"a draft: add the label {lane.label}", is_put_off=True)
    return LaneSelection(lane, reason, own)
