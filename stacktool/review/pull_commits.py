"""The commits that `checkout` and `cherry-pick` take from a pull request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.versions import Version
from stacktool.errors import RefusedError
from stacktool.git import history, objects
from stacktool.git.diffs import TreePair
from stacktool.model.commits.commit import Commit
from stacktool.review.outcome import ReviewRow, of_commit
from stacktool.review.pull_reader import PullReader


@dataclass(frozen=True)
class PullCommit:
    """A commit to check out or pick, and the version of its PR that it is."""

    commit: Commit
    trees: TreePair
    remote: RemoteChange | None
    version: Version | None  # None if its PR has never shown this change

    def row(self, action: str, reason: str | None = None, now: Commit | None = None) -> ReviewRow:
        change = of_commit(now or self.commit, self.remote.pull if self.remote else None)
        return ReviewRow(change, action, self.version.number if self.version else None, reason)


def stacked_pieces(
    reader: PullReader, remote: RemoteChange, *, with_lower: bool
) -> list[PullCommit]:
    """The author's own commits, bottom first. Their trailers let a submit continue the PRs."""
    pull = remote.pull
    if not remote.layers:
        state = (
            "has no `orig` branch" if pull.is_open else f"is {pull.state}, and its commit is gone"
        )
        raise RefusedError(
            f"#{pull.number} {state}.",
            f"`stacktool diff {pull.number}` shows the change, and `stacktool show {pull.number}` "
            "what became of it.",
        )
    lower = reader.beneath(remote) if with_lower else []
    by_number: dict[int | None, RemoteChange] = {each.number: each for each in lower}
    layers = remote.layers if with_lower else remote.layers[-1:]
    owners = [*(by_number.get(layer.number) for layer in layers[:-1]), remote]
    return [
        PullCommit(commit, trees, owner, reader.version_like(owner, trees) if owner else None)
        for (commit, trees, _), owner in zip(layers, owners, strict=True)
    ]


def ordinary_pieces(reader: PullReader, remote: RemoteChange) -> list[PullCommit]:
    """All that the PR adds to its base, oldest first, merges included."""
    clone, current = reader.context.clone, reader.versions(remote).current
    start = current.start or reader.histories[remote.number].base
    parents = history.walk(clone, [remote.head.oid], [start]).parents
    commits = objects.read_commits(clone, [*parents, *(p for two in parents.values() for p in two)])
    return [
        PullCommit(commits[oid], (commits[below[0]].tree, commits[oid].tree), remote, current)
        for oid, below in reversed(list(parents.items()))
        if below
    ]


def notes_on_age(reader: PullReader, pieces: Sequence[PullCommit]) -> Iterator[str]:
    """For each commit that is not what its PR shows now."""
    for piece in pieces:
        if piece.remote is None or not piece.remote.pull.is_open:
            continue
        number, current = piece.remote.number, reader.versions(piece.remote).current
        if piece.version is None:
            yield (
                f"The commit of #{number} is not the change that the PR shows. "
                f"Review what `stacktool diff {number}` shows instead."
            )
        elif reader.has_changed_since(piece.remote, piece.version.head.oid):
            yield (
                f"This is {piece.version.name} of #{number}, which has moved on to {current.name}. "
                f"`stacktool diff {number} --from {piece.version.number}` shows the rest."
            )
