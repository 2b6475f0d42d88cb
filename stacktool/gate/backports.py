"""A backport is held once its original has been reverted."""

import re
from collections.abc import Iterator
from contextlib import suppress

from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.trunk import find_trunk, intended_trunk
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.gate.blockers import Blocker, Cause
from stacktool.git import diffs, objects
from stacktool.github.pull_loader import PullKey, PullLoader
from stacktool.model.commits.commit import OID
from stacktool.model.reverts.history import Timeline
from stacktool.model.reverts.note import RevertNote

# As `git cherry-pick -x` and `backport` write it.
_PICKED = re.compile(rf"^\(cherry picked from commit ({OID.pattern})\)", re.MULTILINE)


def reverted_originals(
    context: Context, loader: PullLoader, change: RemoteChange
) -> Iterator[Blocker]:
    """A revert that the PR's text names is one that its author has taken into account."""
    commits = [change.orig] if change.orig else change.history
    text = "\n".join([change.pull.raw_body, *(commit.message.text for commit in commits)])
    pulls = {note.commit: note.pr for note in RevertNote.all_in(text) if note.onto}
    for original in dict.fromkeys([*_PICKED.findall(text), *pulls]):
        source = _source_trunk(context, loader, pulls.get(original))
        if source is None or source.name == change.trunk.name:
            continue
        reverts = _reverts_of(context, source, original)
        if unnamed := [oid[:10] for oid in reverts if oid[:7] not in text]:
            yield Blocker(
                Cause.POLICY,
                f"its original {original[:10]} was reverted on {source.name} in {unnamed[-1]}",
                "close it, and backport what stands there now; "
                f"to land it anyway, name {' and '.join(unnamed)} in its description",
            )


def _source_trunk(context: Context, loader: PullLoader, number: int | None) -> Trunk | None:
    """That of the original's PR, or else the default branch. None if it has been deleted."""
    loader.ask([PullKey(number)] if number else [])
    pull = loader.pulls.get(number or 0)
    with suppress(UsageError):
        return find_trunk(
            context, intended_trunk(context, loader, pull, None) if pull else None, loader
        )
    return None


def _reverts_of(context: Context, source: Trunk, original: str) -> list[str]:
    """Those in force, or all if the change has come back since in another form."""
    from stacktool.changes.history.ledger import consult

    timeline = consult(context, source, lambda ledger: ledger.of_commit(original))
    if timeline is None or not timeline.reverts:
        return []
    if timeline.in_force or _stands_unchanged(context, source, timeline, original):
        return [revert.commit for revert in timeline.in_force]
    return [timeline.reverts[-1].commit]


def _stands_unchanged(context: Context, source: Trunk, timeline: Timeline, original: str) -> bool:
    if original in timeline.landings:
        return True
    commits = objects.read_commits(context.clone, [original, *timeline.landings[-1:]]).values()
    parents = objects.read_commits(context.clone, (p for c in commits for p in c.parents[:1]))
    versions = [(parents[c.parents[0]].tree, c.tree) for c in commits if c.parents]
    return len(versions) == 2 and diffs.same_diff(context.clone, source.tip, *versions)
