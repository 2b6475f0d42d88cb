"""`status`: where each change of the stack stands, and what to do next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum

from stacktool.gate import rules
from stacktool.gate.approvals import Standing, review_standings
from stacktool.gate.blockers import Blocker, Cause
from stacktool.git import diffs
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
from stacktool.stack.revisions.review_states import states_or_note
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
    revision_state: str | None = None  # in Phabricator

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
    notes: tuple[str, ...] = ()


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
    config, problems = policy.usable_trunk_config(clone, snapshot.stack.trunk)
    broken_policy = [Blocker(Cause.POLICY, problem) for problem in problems]
    ids = [revision for change in snapshot.changes for revision in change.revisions]
    revision_states, notes = states_or_note(context, snapshot.stack.trunk, config, ids)

    statuses = []
    for change, local in zip(snapshot.changes, _compare(context, snapshot), strict=True):
        pull, blockers = change.pull, list[Blocker]()
        summary = Summary.of(change, context.remote.repo)
        entry = ChangeStatus(
            summary, local, revision_state=revision_states.get(summary.revision or "")
        )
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
            blockers = [rules.closed_blocker(pull, can_reopen=change.can_reopen)]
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
    return Status(snapshot.stack, tuple(statuses), next_step, notes)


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
    if change.claim.link is None:
        return Local.NEW
    is_on_same_parent = stamp.on in (None, tree_mark(change.parent_tree))
    if change.commit.tree != change.claim.source_id or not is_on_same_parent:
        return Local.CHANGED
    return Local.SAME if stamp.text in (None, change.digest) else Local.REWORDED


def _compare(context: Context, snapshot: Snapshot) -> list[Local]:
    shown = {c.commit.oid: c.branches.shown for c in snapshot.changes if c.branches}
    versions = {
        c.commit.oid: (s, c.trees) for c in snapshot.changes if (s := shown.get(c.commit.oid))
    }
    same = diffs.same_changes(context.clone, versions)

    def compare(change: Change) -> Local:
        oid, orig = change.commit.oid, change.branches.orig if change.branches else None
        if change.landing is Landing.LANDED:
            return Local.LANDED
        if change.is_empty or change.claim.link is None or orig is None or oid not in versions:
            return _compare_with_trailers(change)
        if oid not in same:
            return Local.CHANGED
        if orig.digest != change.digest:
            return Local.REWORDED
        return Local.SAME if shown[oid] == change.trees else Local.REBASED

    return list(map(compare, snapshot.changes))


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
        return NextStep(f"{submit} --reopen", f"to go on with {entry.name}")
    if entry := first(Cause.UNUSABLE):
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
