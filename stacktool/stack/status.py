"""`status`: where each change of the stack stands, and what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from stacktool.errors import ConfigError
from stacktool.gate import rules
from stacktool.gate.approvals import Standing, review_standings
from stacktool.gate.blockers import Blocker, Cause
from stacktool.git import diffs
from stacktool.model.config import Config
from stacktool.model.pull import Feedback
from stacktool.model.tracking import tree_mark
from stacktool.repo import policy
from stacktool.repo.change import Change, Landing
from stacktool.repo.context import Context
from stacktool.repo.divergence import find_divergence
from stacktool.repo.identity import identify_offline
from stacktool.repo.journal import Journal
from stacktool.repo.local_stack import LocalStack, read_offline
from stacktool.repo.snapshot import Scope, Snapshot, look
from stacktool.stack.summary import Summary


class Local(StrEnum):
    """How the local commit compares with what was submitted."""

    NEW = "new"
    EMPTY = "empty"
    SAME = "same"
    REBASED = "rebased"
    REWORDED = "reworded"
    CHANGED = "changed"
    BEHIND = "behind"
    LANDED = "landed"


_LOCAL_BLOCKERS = {
    Local.NEW: Blocker(Cause.NOT_SUBMITTED, "not submitted yet"),
    Local.CHANGED: Blocker(Cause.LOCAL_EDITS, "the local commit has code that is not submitted"),
    Local.REWORDED: Blocker(Cause.LOCAL_EDITS, "the local commit's new message is not submitted"),
}


@dataclass(frozen=True)
class ChangeStatus:
    change: Summary
    local: Local
    blockers: tuple[Blocker, ...] = ()
    state: str | None = None  # open, draft, closed or merged
    standing: Standing | None = None
    feedback: Feedback | None = None

    @property
    def name(self) -> str:
        return f"#{self.change.pr}" if self.change.pr else (self.change.commit or "")[:10]

    @property
    def wants_to_land(self) -> bool:
        return self.local not in (Local.EMPTY, Local.LANDED)


@dataclass(frozen=True)
class NextStep:
    command: str | None
    why: str


@dataclass(frozen=True)
class Status:
    stack: LocalStack
    changes: tuple[ChangeStatus, ...]  # bottom first
    next_step: NextStep


def local_status(context: Context, base: str | None) -> Status:
    policy.check_local_config(context.clone)
    stack = read_offline(context, base)
    unknown = Blocker(Cause.UNKNOWN, "reviews and checks are unknown without GitHub")
    statuses = []
    for change in identify_offline(context, stack):
        local = _compare_with_trailers(change)
        blockers = () if local is Local.EMPTY else (_LOCAL_BLOCKERS.get(local, unknown),)
        statuses.append(ChangeStatus(Summary.of(change, context.remote.repo), local, blockers))
    return Status(stack, tuple(statuses), _next_step(context, stack, statuses, base))


def status(context: Context, base: str | None) -> Status:
    clone = context.clone
    policy.check_local_config(clone)
    snapshot = look(context, Journal(context), Scope(base, fresh_trunk=True))
    heads = {
        change.pull.number: change.branches.head.oid
        if change.branches and change.branches.head
        else change.pull.head_oid
        for change in snapshot.changes
        if change.pull and change.pull.is_open
    }
    feedback = context.github.feedback(snapshot.repository.id, heads)
    standings = review_standings(clone, snapshot, feedback)
    try:
        config, broken_policy = policy.trunk_config(clone, snapshot.stack.trunk), []
    except ConfigError as error:
        # The stack may well be the fix, so this must not hide it.
        config, broken_policy = Config(), [Blocker(Cause.POLICY, error.message)]

    statuses = []
    for change, local in zip(snapshot.changes, _compare(context, snapshot), strict=True):
        pull, blockers = change.pull, list[Blocker]()
        entry = ChangeStatus(Summary.of(change, context.remote.repo), local)
        if pull:
            entry = replace(
                entry,
                state="draft" if pull.is_open and pull.is_draft else pull.state.value,
                standing=standings.get(pull.number),
                feedback=feedback.get(pull.number),
            )
        if not entry.wants_to_land:
            pass
        elif pull and not pull.is_open:
            blockers = [rules.closed_blocker(pull)]
        elif divergence := find_divergence(clone, snapshot, change):
            entry, blockers = (
                replace(entry, local=Local.BEHIND),
                [rules.divergence_blocker(divergence)],
            )
        elif local in _LOCAL_BLOCKERS:
            blockers = [_LOCAL_BLOCKERS[local]]
        if entry.wants_to_land and pull and entry.feedback and entry.standing:
            blockers += rules.pull_blockers(pull, entry.feedback, entry.standing, config)
            blockers += broken_policy
        statuses.append(replace(entry, blockers=tuple(blockers)))
    statuses = _in_stack_order(statuses)
    next_step = _next_step(context, snapshot.stack, statuses, base)
    return Status(snapshot.stack, tuple(statuses), next_step)


def _in_stack_order(statuses: Sequence[ChangeStatus]) -> list[ChangeStatus]:
    names, own = [s.name for s in statuses], [list(s.blockers) for s in statuses]
    return [
        replace(entry, blockers=tuple(blockers)) if entry.wants_to_land else entry
        for entry, blockers in zip(statuses, rules.with_stack_order(names, own), strict=True)
    ]


def _compare_with_trailers(change: Change) -> Local:
    stamp = change.claim.recorded
    if change.is_empty:
        return Local.EMPTY
    if change.number is None:
        return Local.NEW
    is_on_same_parent = stamp.on in (None, tree_mark(change.parent_tree))
    if change.commit.tree != change.claim.source_id or not is_on_same_parent:
        return Local.CHANGED
    return Local.SAME if stamp.text in (None, change.message.digest) else Local.REWORDED


def _compare(context: Context, snapshot: Snapshot) -> list[Local]:
    shown = [change.branches.shown if change.branches else None for change in snapshot.changes]
    moved = [
        (c.trees, s) for c, s in zip(snapshot.changes, shown, strict=True) if s and s != c.trees
    ]
    prints = diffs.fingerprints(context.clone, [pair for both in moved for pair in both])

    def compare(change: Change, shown: diffs.TreePair | None) -> Local:
        orig = change.branches.orig if change.branches else None
        if change.landing is Landing.LANDED:
            return Local.LANDED
        if change.is_empty or change.claim.link is None or orig is None or shown is None:
            return (
                _compare_with_trailers(change)
                if change.claim.link or change.is_empty
                else Local.NEW
            )
        if shown != change.trees and prints[shown] != prints[change.trees]:
            return Local.CHANGED
        if orig.message.digest != change.message.digest:
            return Local.REWORDED
        return Local.SAME if shown == change.trees else Local.REBASED

    return list(map(compare, snapshot.changes, shown))


def _next_step(
    context: Context, stack: LocalStack, statuses: Sequence[ChangeStatus], base: str | None
) -> NextStep:
    trunk = stack.trunk.name
    submit = "stacktool submit" + (f" --base {trunk}" if base else "")

    def first(cause: Cause) -> ChangeStatus | None:
        return next((s for s in statuses if any(b.cause is cause for b in s.blockers)), None)

    if not any(entry.local is not Local.EMPTY for entry in statuses):
        return NextStep("git commit", f"to start a stack on {trunk}")
    if any(entry.local is Local.LANDED for entry in statuses):
        return NextStep(
            f"git pull --rebase {context.remote.name} {trunk}", "to drop what has landed"
        )
    if entry := first(Cause.DIVERGED):
        return NextStep(f"{submit} --dry-run", f"to see how to take in what {entry.name} gained")
    if entry := first(Cause.CLOSED):
        if entry.state == "closed":
            return NextStep(f"{submit} --reopen", f"to go on with {entry.name}")
        return NextStep(f"stacktool unlink {entry.change.pr}", "to give its commit a new PR")
    if first(Cause.NOT_SUBMITTED) or first(Cause.LOCAL_EDITS):
        return NextStep(submit, "to send your changes for review")
    if first(Cause.UNKNOWN):
        return NextStep("stacktool status", "for reviews and checks")
    if entry := first(Cause.CHANGES_REQUESTED) or first(Cause.FAILING_CHECKS):
        return NextStep(submit, f"once you have amended {entry.name}")
    if first(Cause.DRAFT):
        return NextStep(f"{submit} --ready", "when the drafts are ready for review")
    if any(entry.blockers for entry in statuses):
        return NextStep("stacktool status", "later, when reviews and checks have come in")
    return NextStep(None, "Nothing blocks this stack from landing.")
