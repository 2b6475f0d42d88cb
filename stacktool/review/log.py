"""`log`: a pull request's versions, with the reviews and threads that each one got."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.summary import Summary
from stacktool.changes.versions import HeadHistory, Version, Versions
from stacktool.context import Context
from stacktool.git import passthrough
from stacktool.git.interdiffs import Interdiff
from stacktool.git.writer import CommitWriter
from stacktool.model.pulls.timeline import Review, ReviewVerdict, Thread
from stacktool.review.diff import changed_files, patch_text
from stacktool.review.outcome import of_pull
from stacktool.review.pull_reader import PullReader
from stacktool.review.unsubmitted import Unsubmitted, unsubmitted

PENDING_NOTE = "Local pending changes (not yet submitted)"


class VersionKind(StrEnum):
    """How a version differs from the one before."""

    FIRST = "first"
    CHANGED = "changed"
    REBASED = "rebased"
    UNCHANGED = "unchanged"


@dataclass(frozen=True)
class VersionDiff:
    """What the author altered since the version before."""

    kind: VersionKind
    files: tuple[str, ...] = ()
    conflicts: tuple[str, ...] = ()
    patch: bytes = b""


@dataclass(frozen=True)
class Log:
    """The answer of `log`."""

    change: Summary
    author: str | None
    state: str
    versions: Versions
    steps: tuple[VersionDiff, ...]  # one for each version
    pending: VersionDiff | None
    reviews: tuple[Review, ...]
    threads: tuple[Thread, ...]
    notes: tuple[str, ...]


def log(context: Context, words: str | None, *, with_patches: bool) -> Log:
    def step(kind: VersionKind, shown: Interdiff) -> VersionDiff:
        patch = patch_text(context, shown, exact=False) if with_patches else b""
        return VersionDiff(kind, changed_files(context, shown), shown.conflicts, patch)

    def between(old: Version, new: Version) -> VersionDiff:
        if old.trees == new.trees:
            return VersionDiff(VersionKind.UNCHANGED)
        if reader.is_same(remote, old.trees, new.trees):
            return VersionDiff(VersionKind.REBASED)
        return step(VersionKind.CHANGED, reader.interdiff(remote, old.trees, new.trees))

    with PullReader(context) as reader:
        remote = reader.open(words)
        pull, versions = remote.pull, reader.versions(remote)
        first = step(VersionKind.FIRST, Interdiff(versions.all[0].trees))
        pending = None if words else _pending(reader, remote)
        # GitHub wraps each comment on a line in a wordless review, and the thread says it all.
        reviews = (
            r
            for r in remote.pull.timeline.reviews
            if r.body or r.verdict != ReviewVerdict.COMMENTED
        )
        result = Log(
            of_pull(pull, remote.head.oid),
            pull.author,
            pull.shown_state,
            versions,
            (first, *map(between, versions.all, versions.all[1:])),
            step(VersionKind.CHANGED, pending.interdiff) if pending else None,
            tuple(reviews),
            tuple(context.github.reviewing.threads(reader.repository.id, pull.number)),
            _gaps(reader.histories[remote.number]),
        )
        _record_seen(reader, remote, has_code=with_patches)
        return result


def git_log(context: Context, words: str | None, args: Sequence[str], directory: Path) -> bytes:
    """`git log` on the PR's own commits, as ghstack's `log` runs it."""
    with PullReader(context) as reader:
        remote = reader.open(words)
        versions = reader.versions(remote)
        current, tip = versions.current, remote.head.oid
        if words is None and (pending := _pending(reader, remote)):
            writer, change = CommitWriter(context.clone), pending.interdiff.trees
            tree, conflicts = reader.merger(remote).replay(*change, current.head.tree)
            tip = writer.create(change[1] if conflicts else tree, (tip,), f"{PENDING_NOTE}\n").oid
            writer.flush()
        is_unbroken = remote.pull.slot and not remote.pull.timeline.force_pushes
        stop = versions.all[0].head.parents[:1] if is_unbroken else filter(None, [current.start])
        text = passthrough.log(context.clone, directory, tip, list(stop), args)
        _record_seen(reader, remote, has_code=False)  # Its arguments may leave any part out.
        return text


def _record_seen(reader: PullReader, remote: RemoteChange, *, has_code: bool) -> None:
    """A glance at the list must not carry a review over to code that was never shown."""
    if has_code or reader.seen.of(remote.pull) is None:
        reader.mark_seen(remote, reader.versions(remote).current)


def _pending(reader: PullReader, remote: RemoteChange) -> Unsubmitted | None:
    lacking = unsubmitted(reader, remote, reader.context.clone.head().oid)
    return None if lacking.interdiff.is_empty else lacking


def _gaps(past: HeadHistory) -> tuple[str, ...]:
    ends = {oid for push in past.force_pushes for oid in (push.before, push.after)}
    if ends <= past.forced_heads:
        return ()
    return (f"GitHub no longer has some heads that were forced off #{past.number}.",)
