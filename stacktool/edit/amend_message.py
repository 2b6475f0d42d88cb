"""The message of an amended commit. The editor and hooks never see its tracking trailers."""

from collections.abc import Sequence
from dataclasses import dataclass

from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.errors import RefusedError, UsageError
from stacktool.git.message_file import MessageFile, run_commit_hook
from stacktool.model import limits
from stacktool.model.commits.cleanup import Cleanup
from stacktool.model.commits.fields import Label
from stacktool.model.commits.message import Message
from stacktool.model.pulls.layout import POISON
from stacktool.model.reverts.note import RevertNote

_MOST_PATHS_SHOWN = 20


@dataclass(frozen=True)
class MessageRequest:
    """Where the new message comes from."""

    text: str | None  # from -m
    is_edited: bool
    verify: bool


def new_message(
    context: Context, change: Change, request: MessageRequest, staged: Sequence[str]
) -> Message:
    old, settings = change.message.text, context.clone.settings
    text = old
    if request.text is not None:
        cleanup = Cleanup.of(settings, request.text, is_edited=False)
        text = _with_records(change, Message(cleanup.tidy(request.text, old))).text
    if not context.dry_run:
        text = _through_editor_and_hooks(context, change, request, text, staged)
    if text == old:
        return change.message
    message = _without_tracking(change, Message(text))
    _check(message)
    return message


def _through_editor_and_hooks(
    context: Context, change: Change, request: MessageRequest, text: str, staged: Sequence[str]
) -> str:
    clone, relay = context.clone, context.progress.relay
    cleanup = Cleanup.of(clone.settings, text, is_edited=request.is_edited)
    shown = cleanup.with_advice(text, _advice(change, staged)) if request.is_edited else text
    file = MessageFile(clone, shown)
    source = ["commit", change.commit.oid] if request.text is None else ["message"]
    run_commit_hook(clone, "prepare-commit-msg", [str(file.path), *source], relay)
    if request.is_edited:
        context.progress.relay("Waiting for your editor to close the file.")
        file.edit()
    if request.verify:
        run_commit_hook(clone, "commit-msg", [str(file.path)], relay)
    return text if (result := file.read()) == shown else cleanup.tidy(result, text)


def _advice(change: Change, staged: Sequence[str]) -> list[str]:
    lines = [f"Amending {change.name}. An empty message changes nothing."]
    lines += ["Its link to the PR is kept."] if change.number else []
    if staged:
        lines += ["Staged changes to fold in:", *(f"  {p!r}" for p in staged[:_MOST_PATHS_SHOWN])]
    return lines


def _with_records(change: Change, message: Message) -> Message:
    """-m replaces the prose. The revision, credit and what a revert declares are not the prose."""
    message = _without_tracking(change, message)
    _check(message)
    if change.message.revisions and not message.revisions:
        message = message.with_field(Label.REVISION, change.message.revisions[0].value)
    records = list(change.message.credits)
    if (note := RevertNote.of(change.message)) and not RevertNote.of(message):
        records += [
            line.strip() for line in change.message.lines if note in RevertNote.all_in(line)
        ]
    return message.with_trailers(line for line in records if line not in message.text)


def _without_tracking(change: Change, message: Message) -> Message:
    """Trailers pasted along with the old message would be there twice."""
    own = [tracking.trailers() for tracking in change.spent_tracking]
    return message.without(
        tracking for tracking in message.tracking_groups if tracking.trailers() in own
    )


def _check(message: Message) -> None:
    if not message.title:
        raise UsageError("The message is empty, so nothing was changed.", "Give it a title.")
    if message.is_poisoned:
        raise RefusedError(f"No commit of a stack may say {POISON}.", "Remove it from the message.")
    if len(message.text.encode(errors="replace")) > limits.MESSAGE_BYTES:
        raise RefusedError("The message is over the limit of 1 MiB.", "Shorten it.")
