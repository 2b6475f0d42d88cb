"""`revert --submit`: the revert as a pull request, with the checkout left as it is."""

from dataclasses import replace

from stacktool.changes.local_stack import Trunk
from stacktool.changes.summary import Summary
from stacktool.context import Context
from stacktool.model.reverts.notice import revert_notice
from stacktool.model.text import digest, format_fields
from stacktool.plan.notify import notify_original
from stacktool.revert.draft import RevertDraft
from stacktool.revert.landed_change import LandedChange
from stacktool.revert.list_hunks import Chooser
from stacktool.revert.open_pull import PullToOpen, open_pull, writable_trunk
from stacktool.revert.outcome import RevertOutcome, RevertRow, outcome_of
from stacktool.revert.plan import RevertPlan, build_reverts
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
    with clone_lock(context, "revert", while_paused=True):
        trunk = writable_trunk(context, base)
        reverts = build_reverts(context, trunk, trunk.tip, request, choose)
        if not reverts.commits:
            return RevertOutcome(notes=reverts.notes)
        to_open = pull_to_open(reverts, trunk)
        opened = open_pull(context, trunk, to_open, verify=verify)
        number = opened.pull.number if opened.pull else None
        notes = (
            []
            if opened.is_new
            else [f"#{number} proposes this revert already, and stays as it is."]
        )
        for draft in () if context.dry_run else reverts.drafts:
            notice = revert_notice(draft.note, request.reason, pull=number, landed=None)
            notes += notify_original(context, draft.original.pr, notice)
    changes = rows_of_pull(opened.summary, reverts, opened.action)
    return outcome_of(context, reverts, changes, notes)


def rows_of_pull(pull: Summary, reverts: RevertPlan, action: str) -> list[RevertRow]:
    """One PR carries all the commits, so that they land together or not at all."""
    lower = (replace(pull, title=commit.message.title) for commit in reverts.commits[:-1])
    return [RevertRow(summary, action, None) for summary in (*lower, pull)]


def pull_to_open(reverts: RevertPlan, trunk: Trunk) -> PullToOpen:
    *lower, top = reverts.commits
    what = " ".join([trunk.name, *map(_what_it_undoes, reverts.drafts)])
    branch = branch_stem(reverts.original) + digest(what)[:6]
    return PullToOpen(top, reverts.onto.tree, branch, tuple(lower), reverts.joint_seal)


def branch_stem(original: LandedChange) -> str:
    return f"revert-{original.slug}-"


def _what_it_undoes(draft: RevertDraft) -> str:
    part = format_fields(**draft.scope.fields | {"left": None, "seal": None})
    return f"{draft.original.commit.oid} {part}"
