"""`revert --submit`: the revert as a pull request, with the checkout left as it is."""

from stacktool.model.revert_notice import revert_notice
from stacktool.model.text import digest, format_fields
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.lock import clone_lock
from stacktool.repo.telling import tell_original
from stacktool.revert.building import Reverts, build_reverts
from stacktool.revert.drafting import Draft
from stacktool.revert.listing import Chooser
from stacktool.revert.outcome import Made, Outcome, outcome_of
from stacktool.revert.proposing import Proposal, open_pulls, writable_trunk
from stacktool.revert.request import RevertRequest


def revert_by_pull(
    context: Context,
    request: RevertRequest,
    base: str | None,
    *,
    verify: bool,
    choose: Chooser | None = None,
) -> Outcome:
    dry_run = request.dry_run
    with clone_lock(context, "revert", dry_run):
        trunk = writable_trunk(context, base, dry_run=dry_run)
        reverts = build_reverts(context, trunk, trunk.tip, request, choose)
        if not reverts.commits:
            return Outcome(notes=reverts.notes)
        proposals = proposals_of(reverts, trunk)
        opened = open_pulls(context, trunk, proposals, verify=verify, dry_run=dry_run)
        notes = []
        for draft, each in zip(reverts.drafts, opened, strict=True):
            number = each.pull.number if each.pull else None
            if not each.is_new:
                notes.append(f"#{number} proposes this revert already, and stays as it is.")
            if not dry_run:
                notice = revert_notice(draft.note, request.reason, pull=number, landed=None)
                notes += tell_original(context, draft.subject.pr, notice)
    changes = [Made(each.summary(dry_run=dry_run), each.action, None) for each in opened]
    return outcome_of(context.clone, reverts, changes, dry_run, notes)


def proposals_of(reverts: Reverts, trunk: Trunk) -> list[Proposal]:
    return [
        Proposal(commit, draft.inventory.today, _branch(draft, trunk))
        for draft, commit in zip(reverts.drafts, reverts.commits, strict=True)
    ]


def _branch(draft: Draft, trunk: Trunk) -> str:
    subject, scope = draft.subject, draft.scope
    part = format_fields(**scope.fields | {"left": None, "seal": None})
    what = f"{trunk.name} {subject.commit.oid} {part}"
    return f"revert-{subject.pr or subject.revision or subject.commit.short}-{digest(what)[:6]}"
