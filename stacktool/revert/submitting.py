"""`revert --submit`: the revert as a pull request, with the checkout left as it is."""

from dataclasses import replace

from stacktool.changes.local_stack import Trunk
from stacktool.changes.summary import Summary
from stacktool.context import Context
from stacktool.model.reverts.notice import revert_notice
from stacktool.model.text import digest, format_fields
from stacktool.plan.notify import tell_original
from stacktool.revert.building import Reverts, build_reverts
from stacktool.revert.drafting import Draft
from stacktool.revert.landed_change import LandedChange
from stacktool.revert.listing import Chooser
from stacktool.revert.outcome import RevertOutcome, RevertRow, outcome_of
from stacktool.revert.proposing import PullToOpen, open_pull, writable_trunk
from stacktool.revert.request import RevertRequest
from stacktool.state.lock import clone_lock


def revert_by_pull(
    context: Context,
    request: RevertRequest,
    base: str | None,
    *,
    verify: bool,
    choose: Chooser | None = None,
) -> RevertOutcome:
    dry_run = request.dry_run
    with clone_lock(context, "revert", while_paused=True):
        trunk = writable_trunk(context, base, dry_run=dry_run)
        reverts = build_reverts(context, trunk, trunk.tip, request, choose)
        if not reverts.commits:
            return RevertOutcome(notes=reverts.notes)
        proposal = proposal_of(reverts, trunk)
        opened = open_pull(context, trunk, proposal, verify=verify, dry_run=dry_run)
        number = opened.pull.number if opened.pull else None
        notes = (
            []
            if opened.is_new
            else [f"#{number} proposes this revert already, and stays as it is."]
        )
        for draft in () if dry_run else reverts.drafts:
            notice = revert_notice(draft.note, request.reason, pull=number, landed=None)
            notes += tell_original(context, draft.subject.pr, notice)
    changes = carried_by(opened.summary(dry_run=dry_run), reverts, opened.action)
    return outcome_of(context.clone, reverts, changes, dry_run, notes)


def carried_by(pull: Summary, reverts: Reverts, action: str) -> list[RevertRow]:
    """One PR carries all the commits, so that they land together or not at all."""
    lower = (replace(pull, title=commit.message.title) for commit in reverts.commits[:-1])
    return [RevertRow(summary, action, None) for summary in (*lower, pull)]


def proposal_of(reverts: Reverts, trunk: Trunk) -> PullToOpen:
    *lower, top = reverts.commits
    what = " ".join([trunk.name, *map(_what_it_undoes, reverts.drafts)])
    branch = branch_stem(reverts.subject) + digest(what)[:6]
    return PullToOpen(top, reverts.onto.tree, branch, tuple(lower), reverts.joint_seal)


def branch_stem(subject: LandedChange) -> str:
    return f"revert-{subject.slug}-"


def _what_it_undoes(draft: Draft) -> str:
    part = format_fields(**draft.scope.fields | {"left": None, "seal": None})
    return f"{draft.subject.commit.oid} {part}"
