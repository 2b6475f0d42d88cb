"""What `revert`, `reland` and `backport` report."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from stacktool.changes.summary import Summary
from stacktool.context import Context
from stacktool.git import patches
from stacktool.git.clone import Clone
from stacktool.model.commits.commit import Commit
from stacktool.model.reverts.note import RevertNote
from stacktool.revert.dependents import Dependent
from stacktool.revert.guard_hunks import GuardedFile
from stacktool.revert.plan import RevertPlan


class RevertRow(NamedTuple):
    """One commit or PR that was made."""

    change: Summary
    action: str  # committed, editing, created, unchanged or landed
    note: RevertNote | None
    hunks: tuple[str, ...] = ()
    guards: tuple[GuardedFile, ...] = ()
    preview: "Preview | None" = None


class Preview(NamedTuple):
    """What a dry run shows of a commit."""

    message: str
    diff: str


@dataclass(frozen=True)
class RevertOutcome:
    """The result of a revert, reland or backport."""

    changes: tuple[RevertRow, ...] = ()  # bottom first
    notes: tuple[str, ...] = ()
    dependents: tuple[Dependent, ...] = ()
    next_command: str | None = None


def on_head(commit: Commit, *, exists: bool = True) -> Summary:
    return Summary(
        commit.oid if exists else None, commit.message.title, None, None, None, None, None
    )


def preview(clone: Clone, parent_tree: str, commit: Commit) -> Preview:
    return Preview(commit.message.text, patches.patch_to_read(clone, (parent_tree, commit.tree)))


def submit_command(note: RevertNote | None) -> str:
    return "stacktool submit" + (f" --base {note.onto}" if note and note.onto else "")


def outcome_of(
    context: Context,
    reverts: RevertPlan,
    changes: Sequence[RevertRow],
    notes: Sequence[str] = (),
    next_command: str | None = None,
) -> RevertOutcome:
    """`changes` says where each of the commits went."""
    detailed = (
        made._replace(
            note=draft.note,
            hunks=tuple(piece.name for piece in sorted(draft.pieces)),
            guards=draft.guarded,
            preview=preview(context.clone, draft.inventory.today, commit)
            if context.dry_run
            else None,
        )
        for made, draft, commit in zip(changes, reverts.drafts, reverts.commits, strict=True)
    )
    return RevertOutcome(
        tuple(detailed), (*reverts.notes, *notes), reverts.dependents, next_command
    )
