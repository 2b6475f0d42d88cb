"""The order in which the branches and bases of a direct stack change.

GitHub takes even an atomic push ref by ref, so a head never shares a push with its base.
"""

from collections.abc import Iterator, Mapping, Sequence

from stacktool.context import Context
from stacktool.git.transport import RefUpdate
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.pulls.pull import PullRequest
from stacktool.plan import steps
from stacktool.plan.apply import Step
from stacktool.submit.commits import NewVersion
from stacktool.submit.direct.temp_base import park_bystanders
from stacktool.submit.triage import Triage

_Group = tuple[RefUpdate, ...]


def plan_moving(
    context: Context,
    plan: Triage,
    ancestry: Ancestry,
    versions: Mapping[str, NewVersion],
    origs: Mapping[str, Commit],
    deletions: _Group,
) -> list[Step]:
    """`ancestry` includes the new heads."""
    ordered = [(v, v.change.pull) for v in versions.values() if v.change.pull]
    moving = _Moving()
    for version, _ in ordered:
        moving.push(version.early)
    for version, _ in ordered:
        moving.push(tuple(filter(None, [version.base])))
    for version, pull in ordered:
        if version.parks and not pull.is_stacked:
            moving.then(steps.Retarget(pull, version.slot.base))
    if any(version.head for version, _ in ordered):
        moving.then(*_awaiting_old_heads(ordered))
        moving.then(*park_bystanders(context, plan, ancestry, list(versions.values())))
    for version, pull in ordered:
        moving.move(version, pull, version.head_and_orig(origs[version.change.commit.oid]))
    vacated = tuple(filter(None, (_vacated(version) for version, _ in ordered)))
    if vacated or deletions:
        moving.then(steps.Push(tuple(filter(None, [vacated, deletions]))))
    return moving.finish()


def _awaiting_old_heads(ordered: Sequence[tuple[NewVersion, PullRequest]]) -> Iterator[Step]:
    """A spacer protects a PR only once GitHub has noticed it."""
    tips = {
        pull: version.head.old if version.head else version.head_oid for version, pull in ordered
    }
    if lagging := {pull.number: tip for pull, tip in tips.items() if tip and tip != pull.head_oid}:
        yield steps.AwaitHeads(lagging)


def _vacated(version: NewVersion) -> RefUpdate | None:
    base = version.branches.base
    tip = version.base.new if version.base else base.oid if base else None
    is_vacant = tip and version.target != version.slot.base
    return RefUpdate(version.slot.base, tip, None) if is_vacant else None


class _Moving:
    """Gathers updates into as few pushes as their order allows."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._pending: list[_Group] = []

    def move(self, version: NewVersion, pull: PullRequest, updates: _Group) -> None:
        target = version.target
        if version.parks:
            self.push(updates)
            if version.head:
                self.then(steps.AwaitHeads({pull.number: version.head_oid}))
            self.then(steps.Retarget(pull, target))
            return
        if pull.base != target:
            self.then(steps.Retarget(pull, target))
        elif version.head and any(u.branch == target for group in self._pending for u in group):
            self.then()
        self.push(updates)

    def push(self, group: _Group) -> None:
        if {u.branch for u in group} & {u.branch for other in self._pending for u in other}:
            self.then()
        self._pending += filter(None, [group])

    def then(self, *more: Step) -> None:
        if self._pending:
            self._steps.append(steps.Push(tuple(self._pending)))
        self._pending = []
        self._steps += more

    def finish(self) -> list[Step]:
        self.then()
        return self._steps
