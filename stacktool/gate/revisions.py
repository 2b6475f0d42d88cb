"""The revision id that a change may land under. No PR may take another's."""

from typing import NamedTuple

from stacktool.model.config import Config
from stacktool.model.pull import Repository
from stacktool.model.revision import RevisionField
from stacktool.model.story import State
from stacktool.repo.context import Context
from stacktool.repo.local_stack import Trunk
from stacktool.repo.proposal import Proposal
from stacktool.repo.revision_pulls import ids_of


class Ownership(NamedTuple):
    own: tuple[RevisionField, ...]  # more than one is a mistake
    disowned: tuple[str, ...]


def claimed_revisions(context: Context, proposal: Proposal, config: Config) -> list[RevisionField]:
    written = [*(proposal.orig.message.revisions if proposal.orig else ())]
    written += proposal.pull.body.revisions
    known = {field.id: field for field in reversed(written)}
    ids = dict.fromkeys([*(field.id for field in written), *ids_of(context, proposal.pull, config)])
    if len(ids) > 1 and config.numbers_revisions and f"D{proposal.number}" not in known:
        ids.pop(f"D{proposal.number}", None)
    return [known.get(revision) or RevisionField.of(revision) for revision in ids]


def ownership(
    context: Context, repository: Repository, trunk: Trunk, config: Config, proposal: Proposal
) -> Ownership:
    claimed, by_number = claimed_revisions(context, proposal, config), f"D{proposal.number}"
    if config.numbers_revisions and [field.id for field in claimed] == [by_number]:
        return Ownership(tuple(claimed), ())
    if not claimed:
        return Ownership((RevisionField.of(by_number),) if config.numbers_revisions else (), ())
    from stacktool.repo.ledger.ledger import Ledger, consult

    newest = context.github.newest_number(repository.id) if config.numbers_revisions else 0

    def is_anothers(ledger: Ledger, revision: str) -> bool:
        if int(revision[1:]) <= newest:
            return revision != by_number
        story = ledger.of_revision(revision)
        # A reland may reuse the id of what was reverted.
        return bool(story and story.pr != proposal.number and story.state is not State.REVERTED)

    def sort_out(ledger: Ledger) -> list[str]:
        return [field.id for field in claimed if is_anothers(ledger, field.id)]

    taken = consult(context, trunk, sort_out)
    own = [field for field in claimed if field.id not in taken]
    if config.numbers_revisions and not own:
        own = [RevisionField.of(by_number)]
    return Ownership(tuple(own), tuple(taken))
