"""Closing the Phabricator revisions of changes that have landed."""

from collections.abc import Sequence

from stacktool.errors import RemoteError, UnsettledError, UsageError
from stacktool.gate.inspection import Case, Inspection
from stacktool.repo.context import Context


def close_revisions(context: Context, inspection: Inspection, cases: Sequence[Case]) -> list[str]:
    """Returns a note for each that stays open. The landing stands either way."""
    commits = ((case, case.arrival and case.arrival.commit) for case in cases)
    linked = {f.id: case for case, commit in commits if commit for f in commit.message.revisions}
    if not linked or inspection.config.numbers_revisions:
        return []
    from stacktool.phabricator.values import RevisionEdit
    from stacktool.repo.phabricator_server import find_phabricator, is_configured
    from stacktool.stack.phab.lookup import read_revisions

    if not is_configured(context, inspection.trunk, inspection.config):
        return []
    context.progress.working("Closing revisions in Phabricator")
    try:
        phabricator = find_phabricator(context, inspection.trunk, inspection.config)
        revisions = read_revisions(phabricator, linked)
    except UsageError as error:
        return [f"No revision was closed. {error.message} {error.hint or ''}".strip()]
    notes = []
    for revision, found in revisions.items():
        case = linked[revision]
        if found.revision.is_closed:
            continue
        if found.record and not found.belongs_to(case.pull):
            notes.append(f"{revision} was left open, since it belongs to {found.record.pull_url}.")
            continue
        try:
            phabricator.edit_revision(revision, RevisionEdit(closes=True), f"#{case.number}")
        except UnsettledError:
            raise
        except RemoteError as error:
            notes.append(f"{revision} was left open. {error.message}")
    return notes
