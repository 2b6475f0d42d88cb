"""The revision id that a change may land under. No PR may take another's."""

from typing import NamedTuple

from stacktool.changes.local_stack import Trunk
from stacktool.changes.remote_change import RemoteChange
from stacktool.changes.revisions import ids_of
from stacktool.context import Context
from stacktool.model.pulls.pull import Repository
from stacktool.model.reverts.history import ChangeState
from stacktool.model.revisions.field import RevisionField
from stacktool.model.settings.config import Config


class Ownership(NamedTuple):
    """Which of the revisions that a PR names are its own."""

    own: tuple[RevisionField, ...]  # more than one is a mistake
    disowned: tuple[str, ...]


def claimed_revisions(
    context: Context, remote_change: RemoteChange, config: Config
) -> list[RevisionField]:
    written = [*(remote_change.orig.message.revisions if remote_change.orig else ())]
    written += remote_change.pull.body.revisions
    known = {field.id: field for field in reversed(written)}
    ids = dict.fromkeys(
        [*(field.id for field in written), *ids_of(context, remote_change.pull, config)]
    )
    if len(ids) > 1 and config.numbers_revisions and f"D{remote_change.number}" not in known:
        ids.pop(f"D{remote_change.number}", None)
    return [known.get(revision) or RevisionField.of(revision) for revision in ids]


def ownership(
    context: Context,
    repository: Repository,
    trunk: Trunk,
    config: Config,
    remote_change: RemoteChange,
) -> Ownership:
    claimed, by_number = (
        claimed_revisions(context, remote_change, config),
        f"D{remote_change.number}",
    )
    if config.numbers_revisions and [field.id for field in claimed] == [by_number]:
        return Ownership(tuple(claimed), ())
    if not claimed:
        return Ownership((RevisionField.of(by_number),) if config.numbers_revisions else (), ())
    from stacktool.changes.history.ledger import Ledger, consult

    newest = context.github.newest_number(repository.id) if config.numbers_revisions else 0

    def is_anothers(ledger: Ledger, revision: str) -> bool:
        if int(revision[1:]) <= newest:
            return revision != by_number
        timeline = ledger.of_revision(revision)
        # A reland may reuse the id of what was reverted.
        return bool(
            timeline
            and timeline.pr != remote_change.number
            and timeline.state is not ChangeState.REVERTED
        )

    def sort_out(ledger: Ledger) -> list[str]:
        return [field.id for field in claimed if is_anothers(ledger, field.id)]

    taken = consult(context, trunk, sort_out)
    own = [field for field in claimed if field.id not in taken]
    if config.numbers_revisions and not own:
        own = [RevisionField.of(by_number)]
    return Ownership(tuple(own), tuple(taken))
