"""Which pull request a commit stands for. A quoted or copied link never takes one over."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product

from stacktool.changes.change import Branches, Change
from stacktool.changes.local_stack import LocalStack
from stacktool.changes.pull_of_commit import is_ours_offline, own_tracking
from stacktool.changes.pull_of_commit import linked_repo as linked_repo
from stacktool.context import Context
from stacktool.errors import ConfigError, UsageError
from stacktool.git import diffs
from stacktool.git.clone import Clone
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.tracking import TRAILER_VERSION, ChangeTrailer, TrackingTrailers
from stacktool.model.pulls.layout import Slot
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.remote import RepoId
from stacktool.state.journal import PushAttempt


@dataclass(frozen=True)
class TrackedPulls:
    """GitHub's side of every claim in the stack."""

    is_ours: Callable[[RepoId], bool]
    pulls: Mapping[int, PullRequest | None]
    opened_from: Mapping[Slot, Sequence[PullRequest]]
    branches: Mapping[Slot, Branches]


@dataclass(frozen=True)
class _Match:
    tracking: TrackingTrailers
    pull: PullRequest | None = None
    branches: Branches | None = None


def identify(
    clone: Clone,
    stack: LocalStack,
    evidence: TrackedPulls,
    host: str,
    attempts: Sequence[PushAttempt],
) -> list[Change]:
    changes = []
    for commit in stack.commits:
        tracking_groups = _tracking_here(commit, evidence.is_ours, host)
        matches = [
            match for tracking in tracking_groups if (match := _match(commit, tracking, evidence))
        ]
        own = next((match for match in matches if match.pull), None) or next(iter(matches), None)
        own = own or _Match(TrackingTrailers())
        squashed = [match for match in matches if match is not own and match.tracking.is_full]
        changes.append(
            Change(
                commit,
                stack.parent_trees[commit.oid],
                own.tracking,
                spent_tracking=(own.tracking, *(match.tracking for match in squashed)),
                pull=own.pull,
                branches=own.branches,
                squashed=tuple(match.pull.number for match in squashed if match.pull),
            )
        )
    changes = _recover_lost_stamps(changes, evidence, attempts)
    return _settle_copies(changes, lambda rivals: _truest(clone, stack, rivals))


def identify_offline(context: Context, stack: LocalStack) -> list[Change]:
    """The best reading of the trailers without GitHub to check them against."""
    is_ours = is_ours_offline(context)
    changes = []
    for commit in stack.commits:
        tracking_groups = own_tracking(commit, is_ours)
        _check_version(commit, tracking_groups)
        own = tracking_groups[0] if tracking_groups else TrackingTrailers()
        changes.append(Change(commit, stack.parent_trees[commit.oid], own, tuple(tracking_groups)))
    return _settle_copies(changes, lambda rivals: max(rivals, key=_likeness_to_own_stamp))


def _tracking_here(
    commit: Commit, is_ours: Callable[[RepoId], bool], host: str
) -> list[TrackingTrailers]:
    """Those that could be about this repository, the ones that a tool wrote first."""
    found = [
        tracking
        for tracking in commit.message.tracking_groups
        if (repo := linked_repo(tracking, host)) is None or is_ours(repo)
    ]
    _check_version(commit, found)
    return sorted(found, key=lambda tracking: not tracking.is_full)


def _check_version(commit: Commit, found: Iterable[TrackingTrailers]) -> None:
    if any(tracking.recorded.version > TRAILER_VERSION for tracking in found):
        raise ConfigError(
            f"{commit.label} was submitted by a newer stacktool.", "Upgrade stacktool."
        )


def _match(commit: Commit, tracking: TrackingTrailers, evidence: TrackedPulls) -> _Match | None:
    """None where the claim is only text."""
    if tracking.link is None:
        return _match_unlinked(tracking, evidence)
    pull = evidence.pulls.get(tracking.link.number)
    if pull is None:
        if not tracking.is_full or commit.message.revert_marks:
            return None
        raise UsageError(
            f"{commit.label} names #{tracking.link.number}, which does not exist.",
            f"Detach it with `stacktool unlink {commit.short}` to open a new PR.",
        )
    branches = evidence.branches.get(pull.slot) if pull.slot else None
    if branches and not pull.is_open and not (branches.head and _is_head_of(branches, pull)):
        branches = None  # They are gone, or the slot has been reused.
    orig = branches.orig if branches else None
    titles = {pull.title, orig.message.title if orig else None}
    is_kin = commit.message.title in titles or commit.tree in (
        orig and orig.tree,
        tracking.source_id,
    )
    if not tracking.is_full:
        is_own = is_kin and pull.is_open and branches is not None
    elif marks := commit.message.revert_marks:
        is_own = is_kin or bool(orig and marks & orig.message.revert_marks)
    else:
        is_own = True
    return _Match(tracking, pull, branches) if is_own else None


def _match_unlinked(tracking: TrackingTrailers, evidence: TrackedPulls) -> _Match:
    """A submit stamped this commit and was cut short. The head commit repeats the stamp's id."""
    change_trailer = tracking.change_trailer
    if change_trailer is None or change_trailer.slot is None:
        return _Match(tracking)
    if tracking.source_id is None:  # `ghstack unlink` takes out every line but ours.
        return _Match(replace(tracking, change_trailer=None))
    branches = evidence.branches[change_trailer.slot]
    if not branches.tips:
        return _Match(tracking, None, branches)
    if not is_held_by(branches, change_trailer.id):
        return _Match(replace(tracking, change_trailer=replace(change_trailer, slot=None)))
    return _Match(tracking, pull_opened_from(branches, evidence), branches)


def is_held_by(branches: Branches, change_id: str) -> bool:
    tracking_groups = (
        tracking for tip in branches.tips.values() for tracking in tip.message.tracking_groups
    )
    return any(tracking.recorded.id == change_id for tracking in tracking_groups)


def pull_opened_from(branches: Branches, evidence: TrackedPulls) -> PullRequest | None:
    pulls = evidence.opened_from.get(branches.slot, ())
    return next((pull for pull in pulls if pull.is_open or _is_head_of(branches, pull)), None)


def _is_head_of(branches: Branches, pull: PullRequest) -> bool:
    return branches.head is not None and branches.head.oid == pull.head_oid


def _recover_lost_stamps(
    changes: list[Change], evidence: TrackedPulls, attempts: Iterable[PushAttempt]
) -> list[Change]:
    """After an interrupted first submit, `git commit --amend -m` wipes the stamp."""
    held = {change.tracking.recorded.id for change in changes}
    orphans = {attempt.change_id: attempt for attempt in attempts if attempt.change_id not in held}
    likenesses: list[Callable[[Commit, PushAttempt], bool]] = [
        lambda commit, attempt: commit.tree == attempt.tree,
        lambda commit, attempt: commit.message.title == attempt.title != "",
        lambda commit, attempt: commit.authorship == attempt.author,
    ]
    changes = list(changes)
    for is_like, (place, change) in product(likenesses, list(enumerate(changes))):
        if changes[place].tracking != TrackingTrailers() or change.is_empty:
            continue
        if attempt := next((a for a in orphans.values() if is_like(change.commit, a)), None):
            del orphans[attempt.change_id]
            change_trailer = ChangeTrailer(attempt.change_id, attempt.place, attempt.text)
            match = _match_unlinked(
                TrackingTrailers(source_id=attempt.tree, change_trailer=change_trailer), evidence
            )
            changes[place] = replace(
                change, tracking=match.tracking, pull=match.pull, branches=match.branches
            )
    return changes


def _settle_copies(
    changes: list[Change], choose: Callable[[Sequence[Change]], Change]
) -> list[Change]:
    """Where a split or a copied message has several commits claim one PR, one keeps it."""
    rivals: dict[object, list[Change]] = defaultdict(list)
    for change in changes:
        if key := change.number or change.tracking.recorded.id:
            rivals[key].append(change)
    losers: set[str] = set()
    for group in rivals.values():
        if len(group) > 1:
            losers |= {change.commit.oid for change in group} - {choose(group).commit.oid}
    return [
        replace(
            change, tracking=TrackingTrailers(), pull=None, branches=None, copied_from=change.number
        )
        if change.commit.oid in losers
        else change
        for change in changes
    ]


def _truest(clone: Clone, stack: LocalStack, rivals: Sequence[Change]) -> Change:
    """The one most like what the PR shows; among equals, the lowest."""
    shown = rivals[0].branches.shown if rivals[0].branches else None
    versions = {c.commit.oid: (shown, c.trees) for c in rivals if shown}
    same = diffs.same_diffs(clone, stack.trunk.tip, versions)

    def likeness(change: Change) -> tuple[bool, ...]:
        orig = change.branches.orig if change.branches else None
        return (
            not change.is_empty,
            change.commit.oid in same,
            orig is not None and orig.message.title == change.commit.message.title,
            *_likeness_to_own_stamp(change),
        )

    return max(rivals, key=likeness)


def _likeness_to_own_stamp(change: Change) -> tuple[bool, ...]:
    is_same_text = change.tracking.recorded.text == change.commit.digest
    return is_same_text, change.commit.tree == change.tracking.source_id
