"""Work on a PR's branches that the local commit does not have."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from stacktool.changes.change import Change
from stacktool.changes.remote_change import Branches
from stacktool.changes.stack import Stack
from stacktool.git import diffs, history, objects
from stacktool.git.clone import Clone
from stacktool.model.commits.commit import Commit
from stacktool.model.commits.pulled import mark_of, pulled_marks
from stacktool.model.commits.tracking import tree_mark
from stacktool.state.journal import PushAttempt


@dataclass(frozen=True)
class PushedOn:
    """Commits that were pushed straight to a base or head branch, oldest first."""

    branch: str
    commits: tuple[Commit, ...]


@dataclass(frozen=True)
class Resubmitted:
    """A newer submit of the PR, which the local commit does not descend from."""

    commit: Commit
    branch: str


Divergence = PushedOn | Resubmitted


def find_divergence(clone: Clone, stack: Stack, change: Change) -> Divergence | None:
    return next(find_divergences(clone, stack, change), None)


def find_divergences(clone: Clone, stack: Stack, change: Change) -> Iterator[Divergence]:
    """Everything that the commit lacks, in the order in which it must be taken in."""
    branches = change.branches
    if branches is None or branches.head is None:
        return
    attempts = _own_attempts(stack, change, branches)
    if change.pull and (orig := branches.orig) and not _was_pulled(orig, change):
        is_stale = _has_newer_code(clone, change, branches, orig, attempts)
        if is_stale or _has_newer_message(clone, change, branches, orig, attempts):
            yield Resubmitted(orig, branches.slot.orig)
    base = branches.base
    if base and base != branches.merge_base and (pushed := _pushed_on(clone, stack, change, base)):
        yield PushedOn(branches.slot.base, pushed)
    head = branches.head
    expected = {change.tracking.source_id, branches.orig and branches.orig.tree, change.commit.tree}
    is_expected = head.tree in expected or any(attempt.tree == head.tree for attempt in attempts)
    # A push that takes back what was pulled arrives at a tree that is expected.
    if is_expected and not _last_pulled(clone, stack, change, head):
        return
    if head.message.is_poisoned:
        if change.pull and not _was_pulled(head, change):
            yield Resubmitted(head, branches.slot.head)
    elif pushed := _pushed_on(clone, stack, change, head):
        yield PushedOn(branches.slot.head, pushed)


def _own_attempts(stack: Stack, change: Change, branches: Branches) -> list[PushAttempt]:
    """Interrupted pushes of this very commit, which must not look like a colleague's."""
    start = (change.tracking.source_id, change.tracking.recorded.text)
    return [
        attempt
        for attempt in stack.attempts
        if attempt.place == branches.slot and (attempt.from_tree, attempt.from_text) == start
    ]


def _has_newer_code(
    clone: Clone, change: Change, branches: Branches, orig: Commit, attempts: list[PushAttempt]
) -> bool:
    if orig.tree == change.commit.tree and branches.shown in (None, change.trees):
        return False
    if any(attempt.tree == orig.tree for attempt in attempts):
        return False
    shown = branches.head.tree if branches.head else None
    if orig.tree not in (branches.submitted.source_id, shown, change.commit.tree):
        return True  # Somebody amended `orig` by hand, so its trailers tell nothing.
    if change.tracking.source_id is None:
        return not history.was_checked_out(clone, orig.oid)
    submitted = branches.submitted
    if change.tracking.source_id != (submitted.source_id or orig.tree):
        # The same tree may have been reached twice, but then on the same parent.
        on = submitted.recorded.on
        return orig.tree != change.commit.tree or on not in (None, tree_mark(change.parent_tree))
    # A colleague's split or squash can move the start of the change and leave its end.
    ours, theirs = change.tracking.recorded.on, submitted.recorded.on
    return bool(ours and theirs) and theirs not in (ours, tree_mark(change.parent_tree))


def _has_newer_message(
    clone: Clone, change: Change, branches: Branches, orig: Commit, attempts: list[PushAttempt]
) -> bool:
    theirs = orig.digest
    known = {change.commit.digest, change.digest, change.tracking.recorded.text}
    if theirs in known or any(attempt.text == theirs for attempt in attempts):
        return False
    if change.tracking.recorded.text and branches.submitted.recorded.text == theirs:
        return True
    # ghstack leaves no digest, so only the reflog can tell whether it ran here.
    return not history.was_checked_out(clone, orig.oid)


def _pushed_on(clone: Clone, stack: Stack, change: Change, tip: Commit) -> tuple[Commit, ...]:
    """The commits above the last one that was submitted, unless they are folded in."""
    if tip.message.is_poisoned:
        return ()
    line = list(objects.read_commits(clone, stack.ancestry.first_parents(tip.oid)).values())
    if pulled := _last_pulled(clone, stack, change, tip):
        pushed = line[: line.index(pulled)]
    else:
        pushed = list(takewhile(lambda commit: not _is_known(commit, change), line))
    # The line ends at the trunk, or where a shallow clone's history does.
    if len(pushed) == len(line) and line[-1].oid not in stack.ancestry.parents:
        pushed.pop()
    below = line[len(pushed) :]
    if below and diffs.contained_in(clone, change.commit.tree, [(below[0].tree, tip.tree)]):
        return ()
    return tuple(reversed(pushed))


def _last_pulled(clone: Clone, stack: Stack, change: Change, tip: Commit) -> Commit | None:
    """The newest commit since the last submit that `pull` has already taken in."""
    if tip.message.is_poisoned or not pulled_marks(change.commit.message, change.tracking):
        return None
    line = objects.read_commits(clone, stack.ancestry.first_parents(tip.oid)).values()
    pushed = takewhile(lambda commit: not commit.message.is_poisoned, line)
    return next((commit for commit in pushed if _was_pulled(commit, change)), None)


def _is_known(commit: Commit, change: Change) -> bool:
    was_submitted = commit.message.is_poisoned or commit.tree == change.tracking.source_id
    return was_submitted or _was_pulled(commit, change)


def _was_pulled(commit: Commit, change: Change) -> bool:
    return mark_of(commit.oid) in pulled_marks(change.commit.message, change.tracking)
