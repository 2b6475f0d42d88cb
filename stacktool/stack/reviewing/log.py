"""`log`: a pull request's versions, with the reviews and threads that each one got."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stacktool.git import passthrough
from stacktool.git.interdiffs import Interdiff
from stacktool.git.writer import CommitWriter
from stacktool.model.activity import GivenReview, Thread, Verdict
from stacktool.repo.context import Context
from stacktool.repo.dossiers import Dossier
from stacktool.repo.versions import Version, Versions
from stacktool.stack.reviewing.desk import Desk
from stacktool.stack.reviewing.diff import changed_files, patch_text
from stacktool.stack.reviewing.outcome import of_pull
from stacktool.stack.reviewing.unsubmitted import Unsubmitted, unsubmitted
from stacktool.stack.summary import Summary

PENDING_NOTE = "Local pending changes (not yet submitted)"


class Kind(StrEnum):
    FIRST = "first"
    CHANGED = "changed"
    REBASED = "rebased"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class Step:
    """What the author altered since the version before."""

    kind: Kind
    files: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    patch: bytes = b""


@dataclass(frozen=True)
class Log:
    change: Summary
    author: str | None
    state: str
    versions: Versions
    steps: tuple[Step, ...]  # one for each version
    pending: Step | None
    reviews: tuple[GivenReview, ...]
    threads: tuple[Thread, ...]
    notes: tuple[str, ...]


def log(context: Context, words: str | None, *, with_patches: bool) -> Log:
    def step(kind: Kind, shown: Interdiff) -> Step:
        patch = patch_text(context, shown, exact=False) if with_patches else b""
        return Step(kind, changed_files(context, shown), shown.conflicts, patch)

    def between(old: Version, new: Version) -> Step:
        if old.trees == new.trees:
            return Step(Kind.UNCHANGED)
        if desk.is_same(dossier, old.trees, new.trees):
            return Step(Kind.REBASED)
        return step(Kind.CHANGED, desk.interdiff(dossier, old.trees, new.trees))

    with Desk(context) as desk:
        dossier = desk.open(words)
        pull, versions = dossier.pull, desk.versions(dossier)
        first = step(Kind.FIRST, Interdiff(versions.all[0].trees))
        pending = None if words else _pending(desk, dossier)
        # GitHub wraps each comment on a line in a wordless review, and the thread says it all.
        reviews = (r for r in dossier.activity.reviews if r.body or r.verdict != Verdict.COMMENTED)
        result = Log(
            of_pull(pull, dossier.head),
            pull.author,
            pull.shown_state,
            versions,
            (first, *map(between, versions.all, versions.all[1:])),
            step(Kind.CHANGED, pending.interdiff) if pending else None,
            tuple(reviews),
            tuple(context.github.reviewing.threads(desk.repository.id, pull.number)),
            _gaps(dossier),
        )
        _note_sighting(desk, dossier, has_code=with_patches)
        return result


def git_log(context: Context, words: str | None, args: Sequence[str], directory: Path) -> bytes:
    """`git log` on the PR's own commits, as ghstack's `log` runs it."""
    with Desk(context) as desk:
        dossier = desk.open(words)
        versions = desk.versions(dossier)
        current, tip = versions.current, dossier.head
        if words is None and (pending := _pending(desk, dossier)):
            writer, change = CommitWriter(context.clone), pending.interdiff.trees
            tree, conflicts = desk.merger(dossier).replay(*change, current.head.tree)
            tip = writer.create(change[1] if conflicts else tree, (tip,), f"{PENDING_NOTE}\n").oid
            writer.flush()
        is_unbroken = dossier.pull.slot and not dossier.activity.force_pushes
        stop = versions.all[0].head.parents[:1] if is_unbroken else filter(None, [current.start])
        text = passthrough.log(context.clone, directory, tip, list(stop), args)
        _note_sighting(desk, dossier, has_code=False)  # Its arguments may leave any part out.
        return text


def _note_sighting(desk: Desk, dossier: Dossier, *, has_code: bool) -> None:
    """A glance at the list must not carry a review over to code that was never shown."""
    if has_code or desk.seen.of(dossier.pull) is None:
        desk.mark_seen(dossier, desk.versions(dossier).current)


def _pending(desk: Desk, dossier: Dossier) -> Unsubmitted | None:
    lacking = unsubmitted(desk, dossier, desk.context.clone.head().oid)
    return None if lacking.interdiff.is_empty else lacking


def _gaps(dossier: Dossier) -> tuple[str, ...]:
    ends = {oid for push in dossier.activity.force_pushes for oid in (push.before, push.after)}
    if ends <= dossier.forced_heads:
        return ()
    return (f"GitHub no longer has some heads that were forced off #{dossier.number}.",)
