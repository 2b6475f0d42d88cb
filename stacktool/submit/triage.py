"""Sorting the stack into what gets a PR, what updates one, and what is left alone."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from stacktool.changes.change import Branches, Change, Landing
from stacktool.changes.stack import Stack
from stacktool.context import Context
from stacktool.git import diffs
from stacktool.model.commits.tracking import tree_mark
from stacktool.model.pulls.layout import Layout
from stacktool.submit import guards
from stacktool.submit.direct import base_checks
from stacktool.submit.layouts import choose_layout
from stacktool.submit.options import SubmitOptions

NOT_SELECTED = "not selected"
LANDED = "already landed"
EMPTY = "empty"
ONLY_REBASED = "only rebased"

NoteWriter = Callable[[Change, Branches], str]


@dataclass(frozen=True)
class Triage:
    snapshot: Stack
    options: SubmitOptions
    skipped: dict[str, str]  # the reason, by commit
    note_for: NoteWriter
    layout: Layout = Layout.CLASSIC
    forced_heads: frozenset[str] = frozenset()  # to be replaced even if nothing has changed

    @property
    def submitted(self) -> list[Change]:
        return [c for c in self.snapshot.changes if c.commit.oid not in self.skipped]

    @property
    def to_open(self) -> list[Change]:
        return [change for change in self.submitted if change.pull is None]

    @property
    def to_update(self) -> list[Change]:
        return [change for change in self.submitted if change.pull and change.branches]

    @property
    def groundwork(self) -> "Triage | None":
        """Just the PRs below the new ones, where a new direct PR needs them updated first."""
        submitted, count = self.submitted, len(self.to_update)
        if self.layout is not Layout.DIRECT or submitted[:count] != self.to_update:
            return None
        branches = submitted[count - 1].branches if 0 < count < len(submitted) else None
        if not (branches and branches.head) or branches.head.tree == submitted[count].parent_tree:
            return None
        later = {change.commit.oid: NOT_SELECTED for change in self.to_open}
        return replace(self, skipped=self.skipped | later)

    @property
    def remembered_base(self) -> str | None:
        trunk = self.snapshot.stack.trunk.name
        return None if trunk == self.snapshot.repository.default_branch else trunk

    def former_trunk(self, change: Change) -> str | None:
        """The branch that the PR was for, if this submit moves it to another."""
        if (
            change.branches is None
            or (change_trailer := change.branches.submitted.change_trailer) is None
        ):
            return None
        before = change_trailer.base or self.snapshot.repository.default_branch
        return None if before == self.snapshot.stack.trunk.name else before


def triage(
    context: Context,
    snapshot: Stack,
    options: SubmitOptions,
    depths: Collection[int],
    note_for: NoteWriter,
) -> Triage:
    """Raises if a guard refuses."""
    skipped = {}
    for depth, change in enumerate(reversed(snapshot.changes)):
        if depth not in depths:
            skipped[change.commit.oid] = NOT_SELECTED
        elif change.landing is Landing.LANDED:
            skipped[change.commit.oid] = LANDED
        elif change.is_empty:
            skipped[change.commit.oid] = EMPTY
    wanted = Triage(snapshot, options, skipped, note_for)
    if wanted.to_open:
        guards.check_has_no_ordinary_pull(snapshot)
    if wanted.submitted:
        guards.check_repository(context, snapshot)
    for change in wanted.submitted:
        guards.check_change(change, options)
    if not options.force:
        for change in wanted.to_update:
            guards.check_is_no_backport(change, wanted.former_trunk(change), snapshot)
        guards.check_nothing_is_overwritten(context, snapshot, wanted.submitted)
    layout = choose_layout(context, snapshot, wanted.submitted, options.direct)
    rebased = _merely_rebased(context, wanted, layout) if options.only_changed else []
    if layout is Layout.DIRECT:
        rebased = base_checks.truly_skippable(snapshot, wanted.submitted, rebased)
    plan = Triage(
        snapshot, options, skipped | dict.fromkeys(rebased, ONLY_REBASED), note_for, layout
    )
    if layout is Layout.DIRECT:
        base_checks.check_footing(context, snapshot, plan.submitted, options)
    return plan


def _merely_rebased(context: Context, wanted: Triage, layout: Layout) -> list[str]:
    shown = {}
    for change in wanted.to_update:
        branches = change.branches
        if not (branches and branches.orig and branches.shown and change.tracking.link):
            continue
        change_trailer = branches.submitted.recorded
        # A half-done submit must be finished, or the PR and its commit would stay at odds.
        has_base = branches.base == (branches.merge_base if layout is Layout.CLASSIC else None)
        is_whole = has_base and branches.shown[1] == branches.orig.tree
        is_last_submit = change.tracking.source_id == branches.submitted.source_id
        if (
            is_whole
            and change.layout is layout
            and is_last_submit
            and branches.shown != change.trees
            and branches.orig.digest == change.digest
            and change_trailer.base == wanted.remembered_base
            and change_trailer.on in (None, tree_mark(branches.shown[0]))
            and change.pull
            and change.pull.is_open
        ):
            shown[change.commit.oid] = branches.shown, change.trees
    return list(diffs.same_changes(context.clone, shown))
