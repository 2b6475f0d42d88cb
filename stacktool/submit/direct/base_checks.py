"""Checks on the base of each PR of a direct stack: this layout cannot show every stack."""

from collections.abc import Collection, Sequence

from stacktool.changes.change import Change
from stacktool.changes.stack import Stack
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.git import history
from stacktool.model.pulls.layout import Layout, Slot
from stacktool.submit.options import SubmitOptions


def lower_changes(changes: Sequence[Change]) -> dict[str, Change | None]:
    """By commit: the nearest change below it that is not empty."""
    found: dict[str, Change | None] = {}
    lower = None
    for change in changes:
        found[change.commit.oid] = lower
        lower = lower if change.is_empty else change
    return found


def skippable(stack: Stack, wanted: Sequence[Change], rebased: list[str]) -> list[str]:
    """A PR that was merely rebased must move all the same if one above it does."""
    lowers, skippable = lower_changes(stack.changes), []
    for change in reversed(wanted):
        lower = lowers[change.commit.oid]
        base = Layout.DIRECT.base_of(None, lower.slot if lower else None, stack.local.trunk.name)
        if change.commit.oid not in rebased or not change.pull or change.pull.base != base:
            break
        skippable.append(change.commit.oid)
    return skippable


def check_bases(
    context: Context, stack: Stack, submitted: Sequence[Change], options: SubmitOptions
) -> None:
    lowers, chosen = lower_changes(stack.changes), {c.commit.oid for c in submitted}
    for change in submitted:
        if not (options.base or options.force):
            _check_trunk(stack, change)
        if (lower := lowers[change.commit.oid]) is None:
            _check_is_not_behind(context, stack, change)
        elif lower.is_landed:
            _check_is_unchanged(change, lower)
        else:
            _check_lower_is_shown(change, lower, chosen)


def _check_trunk(stack: Stack, change: Change) -> None:
    """ghstack records the trunk nowhere but in the base of the bottom PR."""
    pull, trunk = change.pull, stack.local.trunk.name
    if pull and pull.base != trunk and not Slot.of_branch(pull.base):
        raise RefusedError(
            f"#{pull.number} targets {pull.base}, but this submit is for {trunk}.",
            f"Keep it there with `stacktool submit --base {pull.base}`, "
            f"or move it with `stacktool submit --base {trunk}`.",
        )


def _check_is_not_behind(context: Context, stack: Stack, change: Change) -> None:
    """A head only moves forward, so a trunk commit that it has merged stays its merge base."""
    branches, trunk = change.branches, stack.local.trunk
    fork_point = stack.local.commits[0].parents[0]
    if branches is None or branches.head is None or fork_point == trunk.tip:
        return
    ancestry = stack.ancestry
    if ancestry.ancestors(branches.head.oid) - ancestry.parents.keys() == {fork_point}:
        return
    merged = history.merge_base(context.clone, trunk.tip, branches.head.oid)
    if merged and not history.is_ancestor(context.clone, merged, fork_point):
        raise RefusedError(
            f"{change.name} has been on a newer {trunk.name} than your commit is, "
            f"and would seem to revert what {trunk.name} gained in between.",
            "Run `stacktool rebase`, then submit again.",
        )


def _check_is_unchanged(change: Change, landed: Change) -> None:
    head = change.branches.head if change.pull and change.branches else None
    if head is None or head.tree != change.commit.tree or change.layout is not Layout.DIRECT:
        raise RefusedError(
            f"{change.name} stands on {landed.name}, which has landed, "
            "and in the direct layout it would show that change again.",
            "Run `stacktool rebase`, then submit again.",
        )


def _check_lower_is_shown(change: Change, lower: Change, chosen: Collection[str]) -> None:
    head = lower.branches.head if lower.branches and lower.pull and lower.pull.is_open else None
    if lower.commit.oid not in chosen and (head is None or head.tree != change.parent_tree):
        lack = "is not submitted as it is now" if head else "has no open PR"
        raise RefusedError(
            f"In the direct layout {change.name} targets the PR below it, and {lower.name} {lack}.",
            f"Submit both: `stacktool submit {change.commit.short}`",
        )
