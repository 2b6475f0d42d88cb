"""`reland`: a commit that restores just what a change's reverts took out."""

from dataclasses import dataclass

from stacktool.errors import ConflictError, UsageError
from stacktool.git import objects
from stacktool.git.merging import Merged, Merger
from stacktool.model.revert_note import Action
from stacktool.model.words import listed
from stacktool.repo.context import Context
from stacktool.repo.lock import clone_lock
from stacktool.repo.trunks import find_trunk_offline
from stacktool.revert import editing
from stacktool.revert.carrying import carry_to_head
from stacktool.revert.committing import has_other_work, needs_here
from stacktool.revert.culprits import commits_changing
from stacktool.revert.outcome import Outcome
from stacktool.revert.restoring import restore
from stacktool.revert.subject import Past, Subject
from stacktool.revert.wording import reland_message


@dataclass(frozen=True)
class RelandOptions:
    reason: str | None
    base: str | None
    here: bool
    edit: bool
    dry_run: bool


def reland(context: Context, words: str, options: RelandOptions) -> Outcome:
    clone = context.clone
    with clone_lock(context, "reland", options.dry_run):
        editing.check_ready(clone)
        head = clone.head()
        past = Past(context, find_trunk_offline(context, options.base), head.oid)
        subject = _find(past, words)
        if not subject.reverts:
            return Outcome(
                notes=(f"No revert of {subject.name} is in force. There is nothing to do.",)
            )
        past.check_has(subject)
        if has_other_work(past, subject) and not options.here:
            raise needs_here(past, f"start a branch from {past.trunk.name}")
        today = objects.read_commits(clone, [head.oid])[head.oid].tree
        with Merger(clone, attributes_from=past.trunk.tip) as merger:
            merged = restore(clone, merger, subject, today)
        if merged.conflicts and not options.edit:
            raise _conflict(past, subject, merged)
        if merged == Merged(today):
            return Outcome(
                notes=(f"All of {subject.name} is back already. There is nothing to do.",)
            )
        note = subject.note(Action.RELAND)
        message = reland_message(subject, note, options.reason)
        return carry_to_head(
            context,
            head,
            subject,
            note,
            merged,
            message,
            edit=options.edit,
            dry_run=options.dry_run,
        )


def _find(past: Past, words: str) -> Subject:
    """A revert stands for the change that it reverted."""
    named = past.find(words)
    reverted = (
        [] if named.reverts else past.ask(lambda ledger: ledger.reverted_by(named.commit.oid))
    )
    changes = [change for oid in reverted if (change := past.of_commit(oid))]
    if len(names := dict.fromkeys(change.name for change in changes)) > 1:
        raise UsageError(
            f"{named.label} reverts {listed(names)}.", "Reland them one by one, the oldest first."
        )
    return changes[0] if changes else named


def _conflict(past: Past, subject: Subject, merged: Merged) -> ConflictError:
    own = {revert.commit for revert in subject.reverts}
    causes = commits_changing(
        past.context.clone, subject.reverts[0].commit, past.onto, merged.conflicts, but=own
    )
    lines = [f"Relanding {subject.label} conflicts in {listed(merged.conflicts, 20)}.", *causes]
    return ConflictError(
        "\n".join([*lines, "Nothing was changed."]), "Add --edit to settle it by hand."
    )
