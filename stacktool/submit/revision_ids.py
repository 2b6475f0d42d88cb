"""Giving each submitted commit its revision id, and checking that a new id is unused."""

from collections.abc import Collection, Mapping
from dataclasses import replace

from stacktool.changes.change import Change
from stacktool.changes.stack import Stack
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.model.commits.fields import Label
from stacktool.model.commits.message import Message
from stacktool.model.settings.config import Config
from stacktool.submit.selection import Selection


def with_revisions(
    stack: Stack, config: Config, depths: Collection[int], published: Mapping[int, str]
) -> Stack:
    """`published` has the URLs of the revisions that Phabricator holds for PRs."""
    owners = {change.number: change for change in stack.changes if change.number}
    changes = list(stack.changes)
    for depth in depths:
        if depth >= len(changes):
            continue
        change = changes[-1 - depth]
        message = _without_others_ids(change, owners.get(change.copied_from or 0), config)
        if not message.revisions and (value := _id_for(change, config, published)):
            message = message.with_field(Label.REVISION, value)
        if message != change.message:
            changes[-1 - depth] = replace(change, reworded=message)
    return replace(stack, changes=tuple(changes))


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


def check_numbers_are_free(context: Context, selection: Selection) -> None:
    """Where a PR's number is its revision id, refuse one that the trunk's history already has.

    The number of a PR that does not exist yet is a forecast, so this runs again once it does.
    """
    numbers = [
        change.pull.number
        for change in selection.to_update
        if change.pull
        and change.revisions == [f"D{change.pull.number}"]
        and not any(field.id in change.revisions for field in change.commit.message.revisions)
    ]
    if not all(change.revisions for change in selection.to_open):
        first = context.github.newest_number(selection.stack.repository.id) + 1
        numbers += [first + n for n, change in enumerate(selection.to_open) if not change.revisions]
    if not numbers:
        return
    from stacktool.changes.history.ledger import Ledger, consult  # Slow to load, and rarely needed.
    from stacktool.model.reverts.history import Timeline

    def first_taken(ledger: Ledger) -> tuple[int, Timeline] | None:
        timelines = ((number, ledger.of_revision(f"D{number}")) for number in numbers)
        return next(
            ((n, timeline) for n, timeline in timelines if timeline and timeline.pr != n), None
        )

    trunk = selection.stack.local.trunk
    if taken := consult(context, trunk, first_taken):
        number, timeline = taken
        raise RefusedError(
            f"#{number} would become D{number}, but {trunk.name} has D{number} already: "
            f'{(timeline.commit or "")[:10]} "{timeline.title}".',
            'Set revisions.source to "external" on the trunk, '
            "or give the commit an unused id with `stacktool link`.",
        )
