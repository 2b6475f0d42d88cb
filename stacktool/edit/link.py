"""`link`: attach a revision id to a commit and its pull request, or take it off."""

from dataclasses import dataclass, replace

from stacktool.changes.change import Change
from stacktool.changes.find_pull import find_pull
from stacktool.changes.identity import identify_offline
from stacktool.changes.local_stack import LocalStack, read_offline
from stacktool.changes.revisions import announced_revision, revisions_of
from stacktool.changes.stack import LoadOptions, look
from stacktool.changes.summary import Report, ReportRow, Summary
from stacktool.changes.targets import Target, is_known_name, parse_target
from stacktool.context import Context
from stacktool.errors import UsageError
from stacktool.git.writer import CommitWriter
from stacktool.model.commits.fields import Label
from stacktool.model.commits.message import Message
from stacktool.model.pulls.pull import PullRequest, Repository
from stacktool.model.revisions.announcement import detachment
from stacktool.model.revisions.body_edit import RevisionIntent
from stacktool.model.revisions.field import RevisionField
from stacktool.model.revisions.ids import parse_revision
from stacktool.model.words import listed
from stacktool.plan import steps
from stacktool.plan.apply import Applier, Step
from stacktool.plan.retry import until_settled
from stacktool.rewrite.restack import restack
from stacktool.state.journal import Journal
from stacktool.state.lock import clone_lock


@dataclass(frozen=True)
class _Subject:
    """A commit of the stack, a PR, or both."""

    stack: LocalStack
    changes: list[Change]
    change: Change | None
    pull: PullRequest | None
    repository: Repository | None

    @property
    def name(self) -> str:
        return f"#{self.pull.number}" if self.pull else self.change.name if self.change else ""


def link(
    context: Context,
    value: str,
    words: str | None,
    base: str | None,
    *,
    remove: bool,
    dry_run: bool,
) -> Report:
    if (revision := parse_revision(value)) is None:
        raise UsageError(f"{value!r} is not a revision.", "Name one like D123, or give its URL.")
    field = RevisionField.of(value.strip() if "://" in value else revision)
    # With no target, an id is removed from whichever change has it.
    target = parse_target(context, words or (revision if remove else "HEAD"))
    with clone_lock(context, "link", dry_run):
        journal = Journal(context)
        applier = Applier(context, "link", journal)
        has_acted = False

        def attempt() -> Report:
            nonlocal has_acted
            subject = _find(context, journal, target, base)
            if not remove:
                _check_is_free(context, subject, revision)
            writer = CommitWriter(context.clone, rehearsal=dry_run)
            commits = restack(
                writer,
                subject.changes,
                lambda c, _: (
                    _relinked(c.commit.message, field, remove) if c is subject.change else None
                ),
            )
            on_github = _plan_for_pull(context, subject.pull, field, remove) if subject.pull else []
            is_moved = bool(commits) and commits[-1].oid != subject.stack.head.oid
            has_acted |= is_moved or bool(on_github)
            if not dry_run:
                writer.flush()
                if subject.repository:
                    applier.apply(subject.repository, on_github)
                if is_moved:
                    applier.move_head(subject.stack.head, commits[-1].oid)
            if change := subject.change:
                now = None if dry_run else commits[subject.changes.index(change)]
                summary = Summary.of(change, context.remote.repo, now)
            else:
                assert subject.pull is not None
                summary = Summary.of_pull(subject.pull)
            left = next((r for r in _ids(context, subject) if r != revision), None)
            summary = replace(summary, revision=left if remove else revision)
            action = ("unlinked" if remove else "linked") if has_acted else "unchanged"
            return Report(
                (ReportRow(summary, action),), _notes(subject, is_moved and not dry_run, remove)
            )

        return until_settled(context, attempt)


def _find(context: Context, journal: Journal, target: Target, base: str | None) -> _Subject:
    if target.commit:
        # A commit that was never submitted needs no network.
        stack = read_offline(context, base)
        changes = identify_offline(context, stack)
        if not (change := target.find_in(changes)).spent_tracking:
            return _Subject(stack, changes, change, None, None)
    snapshot = look(context, journal, LoadOptions(base))
    changes = list(snapshot.changes)
    is_here = target.repo is None or is_known_name(context, target.repo)
    if is_here and (target.commit or target.matches(changes)):
        change = target.find_in(changes)
        return _Subject(snapshot.stack, changes, change, change.pull, snapshot.repository)
    repository, pull = find_pull(context, target)
    return _Subject(snapshot.stack, changes, None, pull, repository)


def _ids(context: Context, subject: _Subject) -> list[str]:
    if subject.change:
        return subject.change.revisions
    return revisions_of(context, subject.pull) if subject.pull else []


def _check_is_free(context: Context, subject: _Subject, revision: str) -> None:
    if others := [other for other in _ids(context, subject) if other != revision]:
        raise UsageError(
            f"{subject.name} is {listed(others)} already, so it cannot also be {revision}.",
            f"Take that off first: `stacktool link --remove {others[0]}`",
        )
    for change in subject.changes:
        if change is not subject.change and revision in change.revisions:
            raise UsageError(
                f"{revision} belongs to {change.name} already.",
                f"Take it off there first: `stacktool link --remove {revision}`",
            )


def _relinked(message: Message, field: RevisionField, remove: bool) -> Message | None:
    if (field.id in (own.id for own in message.revisions)) != remove:
        return None
    return (
        message.without_revision(field.id)
        if remove
        else message.with_field(Label.REVISION, field.value)
    )


def _plan_for_pull(
    context: Context, pull: PullRequest, field: RevisionField, remove: bool
) -> list[Step]:
    intent = RevisionIntent(field, remove)
    plan: list[Step] = []
    if remove and announced_revision(context, pull) == field.id:
        # Or the importer's comment would bring the id back at the next submit.
        plan.append(steps.AddComment(pull, detachment(field.id)))
    if intent.edit(pull):
        plan.append(steps.EditRevision(pull.number, intent))
    return plan


def _notes(subject: _Subject, is_moved: bool, remove: bool) -> tuple[str, ...]:
    if subject.pull and is_moved:
        return ("Run `stacktool submit` to record the new message on GitHub.",)
    if subject.change is None and subject.pull and subject.pull.is_stacked:
        fate = "brings the id back unless it is removed there too" if remove else "takes the id in"
        return (f"The commit of {subject.name} is not in this stack. Its next submit {fate}.",)
    return ()
