"""What the local commits have that their pull requests lack."""

from dataclasses import dataclass

from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.versions import Version
from stacktool.errors import UsageError
from stacktool.git import history, objects
from stacktool.git.interdiffs import Interdiff
from stacktool.review.pull_reader import PullReader


@dataclass(frozen=True)
class Unsubmitted:
    """What a local commit has gained since a version of its PR."""

    since: Version
    interdiff: Interdiff
    is_reworded: bool


def unsubmitted(reader: PullReader, remote: RemoteChange, oid: str) -> Unsubmitted:
    """`oid` is a stacked PR's local commit, or the tip of an ordinary PR's local branch."""
    clone, versions = reader.context.clone, reader.versions(remote)
    commit = objects.read_commit(clone, oid)
    is_one_commit = remote.pull.slot and commit.parents and not commit.message.is_poisoned
    base = reader.histories[remote.number].base
    start = commit.parents[0] if is_one_commit else history.any_merge_base(clone, base, oid)
    if start is None:
        raise UsageError(
            f"{commit.label} shares no history with the base of #{remote.number}.",
            f"Get the PR's commits with `stacktool checkout {remote.number}`.",
        )
    trees = objects.read_commit(clone, start).tree, commit.tree
    # Against a newer version, a colleague's push would look like something taken out here.
    since = versions.source_of(commit) or versions.current
    orig = remote.layers[-1].commit if remote.layers and is_one_commit else None
    is_reworded = orig is not None and orig.digest != commit.digest
    return Unsubmitted(since, reader.interdiff(remote, since.trees, trees), is_reworded)
