"""The commits that took a landing back, by their diffs and by what the ledger reads in them."""

from collections.abc import Collection
from typing import NamedTuple

from stacktool.changes.landed.by_content import ContentSearch
from stacktool.changes.local_stack import Trunk
from stacktool.context import Context
from stacktool.git.diffs import TreePair
from stacktool.model.reverts.history import ChangeState
from stacktool.model.reverts.relation import read_relation


class Reverts(NamedTuple):
    """The commits that reverted all of a landing, or else those that reverted a part."""

    whole: tuple[str, ...] = ()
    partial: tuple[str, ...] = ()


def find_reverts(
    context: Context,
    trunk: Trunk,
    content: ContentSearch,
    place: int,
    landing: str,
    landed: TreePair,
    *,
    expected: Collection[str],
    among_other_changes: bool,
) -> Reverts:
    """For the change at `place`, whose diff `landed` the trunk no longer holds."""
    touching = content.touching(place)
    start = next((n + 1 for n, each in enumerate(touching) if each.commit.oid == landing), 0)
    later = [each for each in touching[start:] if each.commit.oid not in expected]
    by_diff: tuple[str, ...] = ()
    for each in later:
        if by_diff:
            by_diff = () if content.holds(each.commit.tree, landed) else by_diff
        elif content.undoes(each, landed, among_other_changes=among_other_changes):
            by_diff = (each.commit.oid,)
    if start and not any(read_relation(each.commit.message) for each in later):
        return Reverts(by_diff)
    from stacktool.changes.history.ledger import consult

    timeline = consult(context, trunk, lambda ledger: ledger.of_commit(landing))
    if timeline is None or timeline.state is ChangeState.LANDED:
        return Reverts(by_diff)
    if timeline.state is ChangeState.RELANDED:
        return Reverts(partial=by_diff)  # It came back with other lines; `rebase` keeps the old.
    in_force = tuple(each.commit for each in timeline.in_force if each.commit not in expected)
    if timeline.state is ChangeState.REVERTED and in_force:
        return Reverts(in_force)
    return Reverts(by_diff) if by_diff else Reverts(partial=in_force)
