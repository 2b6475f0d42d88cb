"""Finding the text from which a commit's words and its PR's both started."""

from stacktool.changes.change import Change
from stacktool.context import Context
from stacktool.errors import ConfigError
from stacktool.git import objects
from stacktool.model.commits.message import Message
from stacktool.model.pulls.body import MARKER_VERSION
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.pulls.text_merge import Baseline, PullText
from stacktool.model.text import digest


def find_baseline(context: Context, change: Change, pull: PullRequest) -> Baseline:
    orig = change.branches.orig if change.branches else None
    submitted = _as_shown(orig.message if orig else change.message)
    assumed = submitted.marker(orig.oid if orig else None)
    marker = pull.body.marker or assumed
    if marker.version > MARKER_VERSION:
        raise ConfigError(f"#{pull.number} was edited by a newer stacktool.", "Upgrade stacktool.")
    texts = [submitted, _as_shown(change.message), PullText.of_pull(pull)]
    descriptions = {digest(text.description): text.description for text in texts}
    # After a conflict or an interrupted submit, all three have moved on.
    is_lost = marker.description not in descriptions
    if is_lost and marker.source and (message := _message_of(context, marker.source)):
        description = _as_shown(message).description
        descriptions[digest(description)] = description
    return Baseline(assumed, descriptions, change.tracking.recorded.synced)


def _as_shown(message: Message) -> PullText:
    return PullText.of_message(message).cut_to_fit()


def _message_of(context: Context, oid: str) -> Message | None:
    if objects.present(context.clone, [oid]):
        return objects.read_commit(context.clone, oid).message
    text = context.github.commit_message(context.remote.repo, oid)
    return None if text is None else Message(text)
