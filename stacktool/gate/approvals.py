"""Which reviews count. GitHub cannot say: its rules do not guard a PR into `gh/USER/N/base`."""

from collections.abc import Mapping
from dataclasses import dataclass

from stacktool.git import diffs, objects
from stacktool.git.clone import Clone
from stacktool.model.pull import Feedback, Review
from stacktool.repo.snapshot import Snapshot


@dataclass(frozen=True)
class Standing:
    """Reviewers by what their latest review means today."""

    approved: tuple[str, ...] = ()
    approved_earlier: tuple[str, ...] = ()  # the diff has changed since
    approved_without_access: tuple[str, ...] = ()
    requested_changes: tuple[str, ...] = ()


def review_standings(
    clone: Clone, snapshot: Snapshot, feedback: Mapping[int, Feedback]
) -> dict[int, Standing]:
    current = _heads_with_todays_diff(clone, snapshot, feedback)
    standings = {}
    for number, said in feedback.items():
        approvals = [review for review in said.reviews if review.approves and review.by_writer]
        fresh = [review for review in approvals if (number, review.commit) in current]
        standings[number] = Standing(
            _names(fresh),
            _names([review for review in approvals if review not in fresh]),
            _names([r for r in said.reviews if r.approves and not r.by_writer]),
            _names([r for r in said.reviews if r.by_writer and not r.approves]),
        )
    return standings


def _names(reviews: list[Review]) -> tuple[str, ...]:
    return tuple(review.author or "a deleted user" for review in reviews)


def _heads_with_todays_diff(
    clone: Clone, snapshot: Snapshot, feedback: Mapping[int, Feedback]
) -> set[tuple[int, str]]:
    """The approved heads that differ from the present one by a mere rebase, or not at all."""
    current = set()
    earlier: dict[tuple[int, str], tuple[str, diffs.TreePair]] = {}
    for change in snapshot.changes:
        number, branches = change.number, change.branches
        if number is None or not (
            number in feedback and branches and branches.base and branches.head
        ):
            continue
        current.add((number, branches.head.oid))
        history = snapshot.ancestry.ancestors(branches.head.oid) - {branches.head.oid}
        for review in feedback[number].reviews:
            if review.approves and review.commit in history and branches.shown:
                base_then = snapshot.ancestry.merge_base(branches.base.oid, review.commit)
                if base_then:
                    earlier[number, review.commit] = base_then, branches.shown
    oids = [oid for (_, head), (base, _) in earlier.items() for oid in (base, head)]
    trees = {oid: commit.tree for oid, commit in objects.read_commits(clone, oids).items()}
    pairs = {key: ((trees[base], trees[key[1]]), now) for key, (base, now) in earlier.items()}
    return current | diffs.same_changes(clone, pairs)
