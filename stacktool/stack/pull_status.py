"""`status` of a snapshot, or of any PR and those below it, as `land` would judge them."""

from collections.abc import Sequence
from dataclasses import replace

from stacktool.errors import RefusedError, UsageError
from stacktool.gate.blockers import Blocker, Cause, waits_for
from stacktool.gate.checks import Waiver
from stacktool.gate.inspection import Case, Inspection, inspect
from stacktool.git.clone import Head
from stacktool.git.reflogs import has_held
from stacktool.github.reads import Lookup, Survey
from stacktool.model.pull import PullRequest
from stacktool.model.words import listed
from stacktool.repo.context import Context
from stacktool.repo.proposals import intended_trunk, likely_below
from stacktool.repo.pull_targets import find_pull
from stacktool.repo.snapshot import Snapshot
from stacktool.repo.targets import Target, is_known_name, parse_target
from stacktool.repo.trunks import remote_trunk
from stacktool.stack import status as current
from stacktool.stack.branch_status import look_at_branch
from stacktool.stack.revisions.review_states import states_or_note
from stacktool.stack.status import ChangeStatus, Local, NextStep, Status
from stacktool.stack.summary import Acted, Report, Summary


def status_of(context: Context, words: str, base: str | None, *, local: bool) -> Status:
    target = parse_target(context, words)
    if local or target.commit:
        return _of_current_stack(context, target, base, local)
    survey = context.github.survey(context.remote.repo)
    return _of_pull(context, survey, find_pull(context, target, survey)[1], base)


def of_snapshot(context: Context, survey: Survey, snapshot: Snapshot, base: str | None) -> Status:
    ordinary = snapshot.ordinary
    if ordinary and not any(change.pull for change in snapshot.changes):
        survey.ask([Lookup(ordinary.number)])
        if pull := survey.pulls[ordinary.number]:
            return _of_ordinary(context, survey, pull, snapshot.stack.head, base)
    return current.stack_status(context, survey, snapshot, base)


def _of_ordinary(
    context: Context, survey: Survey, pull: PullRequest, head: Head, base: str | None
) -> Status:
    """The whole branch is one change, and `submit --single` is what updates it."""
    found = _of_pull(context, survey, pull, base)
    entry, step, sending = found.changes[-1], found.next_step, "stacktool submit --single"
    if entry.local is Local.LANDED:
        return found
    own: tuple[Blocker, ...] = ()
    if head.oid == pull.head_oid:
        local = Local.SAME
        if any(blocker.cause is Cause.DRAFT for blocker in entry.blockers):
            step = NextStep(f"{sending} --ready", "when the draft is ready for review")
        elif not all(blocker.can_be_awaited for blocker in entry.blockers):
            step = NextStep(sending, f"once you have dealt with what blocks {entry.name}")
    elif has_held(context.clone, head, pull.head_oid):
        local, own = Local.CHANGED, (current.LOCAL_BLOCKERS[Local.CHANGED],)
        step = NextStep(sending, "to send your changes for review")
    else:
        local, own = Local.BEHIND, (Blocker(Cause.DIVERGED, "it has commits that you lack"),)
        step = NextStep(f"{sending} --dry-run", f"to see how to take in what {entry.name} gained")
    summary = replace(entry.change, commit=head.oid)
    entry = replace(entry, change=summary, local=local, blockers=(*own, *entry.blockers))
    return replace(found, changes=(*found.changes[:-1], entry), next_step=step)


def _of_pull(context: Context, survey: Survey, pull: PullRequest, base: str | None) -> Status:
    inspection = inspect_pull(context, survey, pull, base, Waiver())
    changes: list[ChangeStatus] = []
    for case in inspection.stack_of(pull.number):
        changes.append(_of_case(case, changes))
    ids = [entry.change.revision for entry in changes if entry.change.revision]
    states, notes = states_or_note(context, inspection.trunk, inspection.config, ids)
    notes += tuple(note for case in inspection.cases.values() for note in case.notes)
    changes = [replace(s, revision_state=states.get(s.change.revision or "")) for s in changes]
    return Status(inspection.trunk, tuple(changes), _next_step(inspection, changes, base), notes)


def inspect_pull(
    context: Context, survey: Survey, pull: PullRequest, base: str | None, waiver: Waiver
) -> Inspection:
    """Against the branch that it was submitted for."""
    name = intended_trunk(context, survey, pull, base)
    lookups = [Lookup(pull.number, pull.slot), *likely_below(survey, pull)]
    survey.ask(lookups, [name] if name else [])
    if name == pull.base and survey.tips[pull.base] is None:
        raise RefusedError(
            f"#{pull.number} is {pull.state}, and its base {pull.base} has been deleted.",
            f"If that closed it, bring it back with `stacktool land --repair {pull.number}`.",
        )
    return inspect(context, survey, remote_trunk(survey, name), [pull.number], waiver)


def look_up(context: Context, words: str) -> Report:
    """For `action` without an action."""
    pull = find_pull(context, parse_target(context, words))[1]
    note = f"No action was named. To close it: `stacktool action --close {pull.number}`"
    acted = Acted(Summary.of_pull(pull), "unchanged", pull.state.value)
    return Report((acted,), (note,) if pull.is_open else ())


def _of_current_stack(context: Context, target: Target, base: str | None, local: bool) -> Status:
    target.check_repository(context, lambda repo: is_known_name(context, repo))
    if local:
        whole = current.local_status(context, base)
    else:
        survey, snapshot = look_at_branch(context, base)
        whole = of_snapshot(context, survey, snapshot, base)
        is_ordinary = snapshot.ordinary and snapshot.ordinary.number == whole.changes[-1].change.pr
        if is_ordinary and target.commit in {commit.oid for commit in snapshot.stack.commits}:
            return whole
    for place, entry in enumerate(whole.changes):
        own = {entry.change.commit, entry.change.pr, entry.change.revision} - {None}
        if own & {target.commit, target.number, target.revision}:
            changes = whole.changes[: place + 1]
            step = current.choose_next_step(context, whole.trunk, changes, base)
            return replace(whole, changes=changes, next_step=step)
    raise UsageError(
        f"{target.words} is not in the current stack.",
        f"Name its PR, or see what became of it with `stacktool show {target.commit[:10]}`."
        if target.commit
        else "Leave out --local to ask GitHub.",
    )


def _of_case(case: Case, lower: Sequence[ChangeStatus]) -> ChangeStatus:
    pull, proposal = case.pull, case.proposal
    commit = case.arrival.commit if case.arrival and case.has_landed else proposal.orig
    summary = replace(Summary.of_pull(pull), commit=commit.oid if commit else proposal.head.oid)
    blocked = next((below for below in lower if below.blockers), None)
    waiting = [waits_for(blocked.name)] if blocked and not case.has_landed else []
    return ChangeStatus(
        summary,
        Local.LANDED if case.has_landed else None,
        (*case.blockers, *waiting),
        pull.shown_state,
        case.standing,
        case.feedback,
    )


def _next_step(
    inspection: Inspection, changes: Sequence[ChangeStatus], base: str | None
) -> NextStep:
    """The reader need not be the author, and need not have the commits."""
    trunk, top = inspection.trunk.name, changes[-1].change.pr
    on_base = f" --base {trunk}" if base else ""
    pending = [entry for entry in changes if entry.wants_to_land]
    if ready := [entry for entry in pending if not entry.blockers]:
        why = f"to put {listed(entry.name for entry in ready)} on {trunk}"
        return NextStep(f"stacktool land {ready[-1].change.pr}{on_base}", why)
    if not pending and any(entry.state == "open" for entry in changes):
        return NextStep(
            f"stacktool land {top}{on_base}", "to finish the landing that was cut short"
        )
    if not pending or {blocker.cause for blocker in pending[-1].blockers} == {Cause.CLOSED}:
        return NextStep(f"stacktool show {top}", "for its history")
    if all(blocker.can_be_awaited for entry in pending for blocker in entry.blockers):
        why = "later, when reviews and checks have come in"
        return NextStep(f"stacktool status {top}{on_base}", why)
    return NextStep(f"stacktool checkout {top}", "to work on what blocks it")
