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
class AmendMessage:
    text: str | None  # from -m
    is_edited: bool
    verify: bool
    dry_run: bool


def new_words(
    context: Context, change: Change, wording: AmendMessage, staged: Sequence[str]
) -> Message:
    old, settings = change.message.text, context.clone.settings
    text = old
    if wording.text is not None:
        cleanup = Cleanup.of(settings, wording.text, is_edited=False)
        text = _with_records(change, Message(cleanup.tidy(wording.text, old))).text
    if not wording.dry_run:
        text = _through_editor_and_hooks(context, change, wording, text, staged)
    if text == old:
        return change.message
    words = _without_tracking(change, Message(text))
    _check(words)
    return words


def _through_editor_and_hooks(
    context: Context, change: Change, wording: AmendMessage, text: str, staged: Sequence[str]
) -> str:
    clone, relay = context.clone, context.progress.relay
    cleanup = Cleanup.of(clone.settings, text, is_edited=wording.is_edited)
    shown = cleanup.with_advice(text, _advice(change, staged)) if wording.is_edited else text
    file = MessageFile(clone, shown)
    source = ["commit", change.commit.oid] if wording.text is None else ["message"]
    run_commit_hook(clone, "prepare-commit-msg", [str(file.path), *source], relay)
    if wording.is_edited:
        context.progress.relay("Waiting for your editor to close the file.")
        file.edit()
    if wording.verify:
        run_commit_hook(clone, "commit-msg", [str(file.path)], relay)
    return text if (result := file.read()) == shown else cleanup.tidy(result, text)


def _advice(change: Change, staged: Sequence[str]) -> list[str]:
    lines = [f"Amending {change.name}. An empty message changes nothing."]
    lines += ["Its link to the PR is kept."] if change.number else []
    if staged:
        lines += ["Staged changes to fold in:", *(f"  {p!r}" for p in staged[:_MOST_PATHS_SHOWN])]
    return lines


def _with_records(change: Change, words: Message) -> Message:
    """-m replaces the prose. The revision, credit and what a revert declares are not the prose."""
    words = _without_tracking(change, words)
    _check(words)
    if change.message.revisions and not words.revisions:
        words = words.with_field(Label.REVISION, change.message.revisions[0].value)
    records = list(change.message.credits)
    if (note := RevertNote.of(change.message)) and not RevertNote.of(words):
        records += [
            line.strip() for line in change.message.lines if note in RevertNote.all_in(line)
        ]
    return words.with_trailers(line for line in records if line not in words.text)


def _without_tracking(change: Change, words: Message) -> Message:
    """Trailers pasted along with the old message would be there twice."""
    own = [tracking.trailers() for tracking in change.spent_tracking]
    return words.without(
        tracking for tracking in words.tracking_groups if tracking.trailers() in own
    )


def _check(words: Message) -> None:
    if not words.title:
        raise UsageError("The message is empty, so nothing was changed.", "Give it a title.")
    if words.is_poisoned:
        raise RefusedError(f"No commit of a stack may say {POISON}.", "Take that out.")
    if len(words.text.encode(errors="replace")) > limits.MESSAGE_BYTES:
        raise RefusedError("The message is over the limit of 1 MiB.", "Shorten it.")
