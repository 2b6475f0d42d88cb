"""Closing the Phabricator revisions of changes that have landed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from stacktool.context import Context
from stacktool.errors import RemoteError, UnsettledError, UsageError
from stacktool.gate.verdict import PullVerdict, StackVerdict
from stacktool.model.pulls.pull import Repository
from stacktool.plan.apply import Applier, Step

if TYPE_CHECKING:
    from stacktool.phabricator.client import Phabricator


@dataclass(frozen=True)
class CloseRevision(Step):
    """Close a revision, if Phabricator allows that. The landing stands either way."""

    phabricator: "Phabricator"
    revision: str
    number: int

    def describe(self) -> Iterator[str]:
        yield f"close {self.revision}"

    def apply(self, applier: Applier, repository: Repository) -> None:
        from stacktool.phabricator.values import RevisionEdit

        edit = RevisionEdit(closes=True)
        try:
            self.phabricator.edit_revision(self.revision, edit, f"#{self.number}")
        except UnsettledError:
            raise
        except RemoteError as error:
            applier.declined.append(f"{self.revision} was left open. {error.message}")


def close_revisions(
    context: Context, stack: StackVerdict, landed: Sequence[PullVerdict]
) -> tuple[list[Step], list[str]]:
    """The steps, and a note for each revision that is to stay open."""
    pulls = {
        field.id: verdict.pull
        for verdict in landed
        if verdict.land_state
        for field in verdict.land_state.commit.message.revisions
    }
    if not pulls or stack.config.numbers_revisions:
        return [], []
    from stacktool.changes.phabricator_server import find_phabricator, is_configured
    from stacktool.submit.phab.lookup import read_revisions

    if not is_configured(context, stack.trunk, stack.config):
        return [], []
    context.progress.working("Closing revisions in Phabricator")
    try:
        phabricator = find_phabricator(context, stack.trunk, stack.config)
        revisions = read_revisions(phabricator, pulls)
    except UsageError as error:
        return [], [f"No revision was closed. {error.message} {error.hint or ''}".strip()]
    plan, notes = list[Step](), []
    for revision, found in revisions.items():
        if found.revision.is_closed:
            continue
        if found.record and not found.belongs_to(pulls[revision]):
            notes.append(f"{revision} was left open, since it belongs to {found.record.pull_url}.")
        else:
            plan.append(CloseRevision(phabricator, revision, pulls[revision].number))
    return plan, notes
