"""The order in which the branches and bases of a direct stack change.

GitHub takes even an atomic push ref by ref, so a head never shares a push with its base.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from stacktool.context import Context
from stacktool.git.transport import RefUpdate
from stacktool.model.commits.commit import Ancestry, Commit
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.submit.direct.temp_base import protect_other_pulls
from stacktool.submit.new_version import NewVersion
from stacktool.submit.selection import Selection

_Group = tuple[RefUpdate, ...]


@dataclass(frozen=True)
class RestoreNativeStack(Step):
    """Put the PRs back in a GitHub stack, if retargeting one of them dissolved it."""

    numbers: tuple[int, ...]

    def apply(self, applier: Applier, repository: Repository) -> None:
        if note := applier.unstacker.restack(repository, list(self.numbers)):
            applier.declined.append(note)


def plan_direct_pushes(
    context: Context,
    selection: Selection,
    ancestry: Ancestry,
    versions: Mapping[str, NewVersion],
    origs: Mapping[str, Commit],
    deletions: _Group,
) -> list[Step]:
    """`ancestry` includes the new heads."""
    ordered = [(v, v.change.pull) for v in versions.values() if v.change.pull]
    order = _PushOrder()
    for version, _ in ordered:
        order.push(version.early)
    for version, _ in ordered:
        order.push(tuple(filter(None, [version.base])))
    for version, pull in ordered:
        if version.uses_temp_base and not pull.is_stacked:
            order.then(steps.Retarget(pull, version.slot.base))
    if any(version.head for version, _ in ordered):
        order.then(*_awaiting_old_heads(ordered))
        order.then(*protect_other_pulls(context, selection, ancestry, list(versions.values())))
    for version, pull in ordered:
        order.move(version, pull, version.head_and_orig(origs[version.change.commit.oid]))
    unused_bases = tuple(filter(None, (_unused_base_deletion(version) for version, _ in ordered)))
    if unused_bases or deletions:
        order.then(steps.Push(tuple(filter(None, [unused_bases, deletions]))))
    return order.finish()


def _awaiting_old_heads(ordered: Sequence[tuple[NewVersion, PullRequest]]) -> Iterator[Step]:
    """A spacer protects a PR only once GitHub has noticed it."""
    tips = {
        pull: version.head.old if version.head else version.head_oid for version, pull in ordered
    }
    if lagging := {pull.number: tip for pull, tip in tips.items() if tip and tip != pull.head_oid}:
        yield steps.AwaitHeads(lagging)


def _unused_base_deletion(version: NewVersion) -> RefUpdate | None:
    base = version.branches.base
    tip = version.base.new if version.base else base.oid if base else None
    is_unused = tip and version.target != version.slot.base
    return RefUpdate(version.slot.base, tip, None) if is_unused else None


class _PushOrder:
    """Gathers updates into as few pushes as their order allows."""

    def __init__(self) -> None:
        self._steps: list[Step] = []
        self._pending: list[_Group] = []

    def move(self, version: NewVersion, pull: PullRequest, updates: _Group) -> None:
        target = version.target
        if version.uses_temp_base:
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
