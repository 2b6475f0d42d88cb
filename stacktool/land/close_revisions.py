"""Closing the Phabricator revisions of changes that have landed."""

from collections.abc import Sequence

from stacktool.context import Context
from stacktool.errors import RemoteError, UnsettledError, UsageError
from stacktool.gate.verdict import PullVerdict, StackVerdict


def close_revisions(
    context: Context, stack_verdict: StackVerdict, verdicts: Sequence[PullVerdict]
) -> list[str]:
    """Returns a note for each that stays open. The landing stands either way."""
    commits = ((verdict, verdict.land_state and verdict.land_state.commit) for verdict in verdicts)
    linked = {
        f.id: verdict for verdict, commit in commits if commit for f in commit.message.revisions
    }
    if not linked or stack_verdict.config.numbers_revisions:
        return []
    from stacktool.changes.phabricator_server import find_phabricator, is_configured
    from stacktool.phabricator.values import RevisionEdit
    from stacktool.submit.phab.lookup import read_revisions

    if not is_configured(context, stack_verdict.trunk, stack_verdict.config):
        return []
    context.progress.working("Closing revisions in Phabricator")
    try:
        phabricator = find_phabricator(context, stack_verdict.trunk, stack_verdict.config)
        revisions = read_revisions(phabricator, linked)
    except UsageError as error:
        return [f"No revision was closed. {error.message} {error.hint or ''}".strip()]
    notes = []
    for revision, found in revisions.items():
        verdict = linked[revision]
        if found.revision.is_closed:
            continue
        if found.record and not found.belongs_to(verdict.pull):
            notes.append(f"{revision} was left open, since it belongs to {found.record.pull_url}.")
            continue
        try:
            phabricator.edit_revision(revision, RevisionEdit(closes=True), f"#{verdict.number}")
        except UnsettledError:
            raise
        except RemoteError as error:
            notes.append(f"{revision} was left open. {error.message}")
    return notes
