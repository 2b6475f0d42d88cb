"""Giving each submitted commit the revision id that belongs to it."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.stack import Stack
from stacktool.model.commits.fields import Label
from stacktool.model.commits.message import Message
from stacktool.model.settings.config import Config


def with_revisions(
    snapshot: Stack, config: Config, depths: Collection[int], published: Mapping[int, str]
) -> Stack:
    """`published` has the URLs of the revisions that Phabricator holds for PRs."""
    owners = {change.number: change for change in snapshot.changes if change.number}
    changes = list(snapshot.changes)
    for depth in depths:
        if depth >= len(changes):
            continue
        change = changes[-1 - depth]
        message = _without_others_ids(change, owners.get(change.copied_from or 0), config)
        if not message.revisions and (value := _id_for(change, config, published)):
            message = message.with_field(Label.REVISION, value)
        if message != change.message:
            changes[-1 - depth] = replace(change, reworded=message)
    return replace(snapshot, changes=tuple(changes))


def _without_others_ids(change: Change, original: Change | None, config: Config) -> Message:
    """A split copies the original's id, and a squash brings the id of a PR that is gone."""
    others = set(original.revisions if original else ())
    if config.numbers_revisions:
        others |= {f"D{number}" for number in change.squashed}
    message = change.message
    for revision in others & {field.id for field in message.revisions}:
        message = message.without_revision(revision)
    return message


def _id_for(change: Change, config: Config, published: Mapping[int, str]) -> str | None:
    if (pull := change.pull) is None:
        return None
    if pull.body.revisions:
        return pull.body.revisions[0].value
    by_number = f"D{pull.number}" if config.numbers_revisions else None
    return published.get(pull.number) or change.announced or by_number
