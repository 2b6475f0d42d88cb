"""What `revert`, `reland` and `backport` share: each acts on the change that a PR landed."""

from collections.abc import Iterator
from contextlib import contextmanager

from stacktool.bot.command_context import Answer, CommandContext
from stacktool.changes.trunk import intended_trunk
from stacktool.errors import PushRuleError, RefusedError, UsageError
from stacktool.git import objects
from stacktool.model.markdown import code_block, code_span
from stacktool.model.reverts.note import Requester, RevertNote
from stacktool.model.words import listed
from stacktool.revert.landed_change import NotLandedError
from stacktool.revert.outcome import RevertOutcome


def requester_of(ctx: CommandContext) -> Requester:
    return Requester(ctx.asker, ctx.post.url)


def target_of(ctx: CommandContext) -> str:
    return f"#{ctx.pull.number}"


def trunk_of(ctx: CommandContext) -> str | None:
    context = ctx.context
    return intended_trunk(context, context.github.loader(ctx.repository.id), ctx.pull, None)


def comment_form(ctx: CommandContext, command: str) -> str:
    return code_span(f"@{ctx.bot_name} {command}")


def checked_text(text: str) -> str:
    if "\0" in text:
        raise UsageError("A commit message cannot hold a NUL character.", "Leave it out.")
    return text


@contextmanager
def for_commenters() -> Iterator[None]:
    """A commenter has no clone to fetch into, and no retry gets past a rule."""
    try:
        yield
    except NotLandedError as error:
        raise UsageError(error.message, "Comment on a PR that has landed.") from error
    except PushRuleError as error:
        raise RefusedError(error.message, "Meet that rule, then comment again.") from error


def with_notes(text: str, outcome: RevertOutcome) -> str:
    """The text, then the notes in a code block, since those quote titles and paths."""
    notes = code_block("\n".join(outcome.notes)) if outcome.notes else ""
    return "\n\n".join(filter(None, [text, notes]))


def proposed(ctx: CommandContext, outcome: RevertOutcome, what_it_does: str) -> Answer:
    """For a reland or a backport, which is reviewed like any other change."""
    if not outcome.changes:
        return Answer(with_notes("", outcome))
    number, oid = outcome.changes[-1].change.pr, outcome.changes[-1].change.commit
    assert number and oid
    # Someone else may have asked first.
    note = RevertNote.of(objects.read_commit(ctx.context.clone, oid).message)
    owners = listed(map(code_span, note.asking.owners)) if note and note.asking else None
    if owners and note and note.asking and not note.asking.author:
        owners += " and the change's author"
    review = f"a review by someone other than {owners}" if owners else "review"
    text = f"#{number} {what_it_does}. After {review}, comment {comment_form(ctx, 'land')} there."
    return Answer(with_notes(text, outcome), new_heads=(number,))
