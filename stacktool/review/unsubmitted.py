"""What the local commits have that their pull requests lack."""

from dataclasses import dataclass

from stacktool.changes.dossiers import Dossier
from stacktool.changes.versions import Version
from stacktool.errors import UsageError
from stacktool.git import objects, patches
from stacktool.git.interdiffs import Interdiff
from stacktool.review.reader import PullReader


@dataclass(frozen=True)
class Unsubmitted:
    since: Version
    interdiff: Interdiff
    is_reworded: bool


def unsubmitted(reader: PullReader, dossier: Dossier, oid: str) -> Unsubmitted:
    """`oid` is a stacked PR's local commit, or the tip of an ordinary PR's local branch."""
    clone, versions = reader.context.clone, reader.versions(dossier)
    commit = objects.read_commit(clone, oid)
    is_one_commit = dossier.pull.slot and commit.parents and not commit.message.is_poisoned
    start = commit.parents[0] if is_one_commit else patches.merge_base(clone, dossier.base, oid)
    if start is None:
        raise UsageError(
            f"{commit.label} shares no history with the base of #{dossier.number}.",
            f"Get the PR's commits with `stacktool checkout {dossier.number}`.",
        )
    trees = objects.read_commit(clone, start).tree, commit.tree
    # Against a newer version, a colleague's push would look like something taken out here.
    since = versions.source_of(commit) or versions.current
    orig = dossier.layers[-1].commit if dossier.layers and is_one_commit else None
    is_reworded = orig is not None and orig.digest != commit.digest
    return Unsubmitted(since, reader.interdiff(dossier, since.trees, trees), is_reworded)
