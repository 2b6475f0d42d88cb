"""`reland`: a commit that restores just what a change's reverts took out."""

from dataclasses import dataclass

from stacktool.changes.trunk import find_trunk_offline
from stacktool.context import Context
from stacktool.errors import ConflictError, UsageError
from stacktool.git import objects
from stacktool.git.merging import Merged, Merger
from stacktool.github.reads import PullKey
from stacktool.model.reverts.note import Action, Requester, RevertNote
from stacktool.model.text import digest
from stacktool.model.words import listed
from stacktool.revert.conflict_blame import commits_changing
from stacktool.revert.landed_change import LandedChange, TrunkHistory
from stacktool.revert.message import reland_message
from stacktool.revert.on_head import commit_again, has_other_work, needs_here, report_pause
from stacktool.revert.outcome import RevertOutcome, RevertRow
from stacktool.revert.proposing import PullToOpen, open_pull, writable_trunk
from stacktool.revert.restoring import restore
from stacktool.rewrite.engine import Rebuilder
from stacktool.rewrite.pause import editing
from stacktool.state.lock import clone_lock


@dataclass(frozen=True)
class RelandOptions:
    """What the user asks of `reland`."""

    reason: str | None
    base: str | None
    here: bool
    edit: bool


def reland(context: Context, words: str, options: RelandOptions) -> RevertOutcome:
    clone = context.clone
    with editing(context, "reland", allows_bare=True) as (_, paused):
        if paused:
            return report_pause(context, paused)
        head = clone.head()
        past = TrunkHistory(context, find_trunk_offline(context, options.base), head.oid)
        subject = _find(past, words)
        if not subject.reverts:
            return _nothing_to_do(subject)
        past.check_has(subject)
        if has_other_work(past, subject) and not options.here:
            raise needs_here(past, f"start a branch from {past.trunk.name}")
        today = objects.read_commit(clone, head.oid).tree
        merged = _restored(past, subject, today, may_conflict=options.edit)
        if merged == Merged(today):
            return _nothing_to_do(subject)
        note = subject.note(Action.RELAND)
        message = reland_message(subject, note, options.reason)
        return commit_again(context, head, subject, note, merged, message, edit=options.edit)


def reland_by_pull(
    context: Context, words: str, reason: str | None, base: str | None, asking: Requester
) -> RevertOutcome:
    """As a PR on the trunk's tip, which needs no checkout."""
    clone = context.clone
    with clone_lock(context, "reland", while_paused=True):
        trunk = writable_trunk(context, base, dry_run=False)
        past = TrunkHistory(context, trunk, trunk.tip)
        subject = _find(past, words)
        tip = objects.read_commit(clone, trunk.tip)
        today = tip.tree
        if not subject.reverts or (tree := _restored(past, subject, today).tree) == today:
            return _nothing_to_do(subject)
        asking = asking._replace(author=_login_of_author(context, subject))
        note = subject.note(Action.RELAND)._replace(asking=asking)
        message = reland_message(subject, note, reason)
        built = Rebuilder(clone, tip)
        built.create(tree, message, subject.author)
        proposal = PullToOpen(built.finish(), today, _branch(subject, trunk.name))
        opened = open_pull(context, trunk, proposal, verify=False, dry_run=False)
    return RevertOutcome((RevertRow(opened.summary(dry_run=False), opened.action, note),))


def _restored(
    past: TrunkHistory, subject: LandedChange, today: str, *, may_conflict: bool = False
) -> Merged:
    clone = past.context.clone
    with Merger(clone, attributes_from=past.trunk.tip) as merger:
        merged = restore(clone, merger, subject, today)
    if merged.conflicts and not may_conflict:
        raise _conflict(past, subject, merged)
    return merged


def _nothing_to_do(subject: LandedChange) -> RevertOutcome:
    why = "All of {} is back already." if subject.reverts else "No revert of {} is in force."
    return RevertOutcome(notes=(f"{why.format(subject.name)} There is nothing to do.",))


def _login_of_author(context: Context, subject: LandedChange) -> str | None:
    """Where the bot opened the change's PR, its commit says for whom."""
    if (earlier := RevertNote.of(subject.commit.message)) and earlier.asking:
        return earlier.asking.author or earlier.asking.login
    loader = context.github.loader(context.remote.repo)
    loader.ask([PullKey(subject.pr)] if subject.pr else [])
    pull = loader.pulls.get(subject.pr or 0)
    return pull.author if pull else None


def _branch(subject: LandedChange, trunk: str) -> str:
    what = " ".join([trunk, subject.commit.oid, *(revert.commit for revert in subject.reverts)])
    return f"reland-{subject.slug}-{digest(what)[:6]}"


def _find(past: TrunkHistory, words: str) -> LandedChange:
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


def _conflict(past: TrunkHistory, subject: LandedChange, merged: Merged) -> ConflictError:
    own = {revert.commit for revert in subject.reverts}
    causes = commits_changing(
        past.context.clone, subject.reverts[0].commit, past.onto, merged.conflicts, but=own
    )
    lines = [f"Relanding {subject.label} conflicts in {listed(merged.conflicts, 20)}.", *causes]
    return ConflictError(
        "\n".join([*lines, "Nothing was changed."]), "Add --edit to settle it by hand."
    )
