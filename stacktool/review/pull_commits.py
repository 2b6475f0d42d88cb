"""The commits that `checkout` and `cherry-pick` take from a pull request."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from stacktool.changes.dossiers import Dossier
from stacktool.changes.versions import Version
from stacktool.errors import RefusedError
from stacktool.git import history, objects
from stacktool.git.diffs import TreePair
from stacktool.model.commits.commit import Commit
from stacktool.review.outcome import ReviewRow, of_commit
from stacktool.review.reader import PullReader


@dataclass(frozen=True)
class PullCommit:
    commit: Commit
    trees: TreePair
    dossier: Dossier | None
    version: Version | None  # None if its PR has never shown this change

    def row(self, action: str, reason: str | None = None, now: Commit | None = None) -> ReviewRow:
        change = of_commit(now or self.commit, self.dossier.pull if self.dossier else None)
        return ReviewRow(change, action, self.version.number if self.version else None, reason)


def stacked_pieces(reader: PullReader, dossier: Dossier, *, with_lower: bool) -> list[PullCommit]:
    """The author's own commits, bottom first. Their trailers let a submit continue the PRs."""
    pull = dossier.pull
    if not dossier.layers:
        state = (
            "has no `orig` branch" if pull.is_open else f"is {pull.state}, and its commit is gone"
        )
        raise RefusedError(
            f"#{pull.number} {state}.",
            f"`stacktool diff {pull.number}` shows the change, and `stacktool show {pull.number}` "
            "what became of it.",
        )
    lower = reader.beneath(dossier) if with_lower else []
    by_number: dict[int | None, Dossier] = {each.number: each for each in lower}
    layers = dossier.layers if with_lower else dossier.layers[-1:]
    owners = [*(by_number.get(layer.number) for layer in layers[:-1]), dossier]
    return [
        PullCommit(commit, trees, owner, reader.version_like(owner, trees) if owner else None)
        for (commit, trees, _), owner in zip(layers, owners, strict=True)
    ]


def ordinary_pieces(reader: PullReader, dossier: Dossier) -> list[PullCommit]:
    """All that the PR adds to its base, oldest first, merges included."""
    clone, current = reader.context.clone, reader.versions(dossier).current
    parents = history.walk(clone, [dossier.head], [current.start or dossier.base]).parents
    commits = objects.read_commits(clone, [*parents, *(p for two in parents.values() for p in two)])
    return [
        PullCommit(commits[oid], (commits[below[0]].tree, commits[oid].tree), dossier, current)
        for oid, below in reversed(list(parents.items()))
        if below
    ]


def notes_on_age(reader: PullReader, pieces: Sequence[PullCommit]) -> Iterator[str]:
    """For each commit that is not what its PR shows now."""
    for piece in pieces:
        if piece.dossier is None or not piece.dossier.pull.is_open:
            continue
        number, current = piece.dossier.number, reader.versions(piece.dossier).current
        if piece.version is None:
            yield (
                f"The commit of #{number} is not the change that the PR shows. "
                f"Review what `stacktool diff {number}` shows instead."
            )
        elif reader.has_changed_since(piece.dossier, piece.version.head.oid):
            yield (
                f"This is {piece.version.name} of #{number}, which has moved on to {current.name}. "
                f"`stacktool diff {number} --from {piece.version.number}` shows the rest."
            )
