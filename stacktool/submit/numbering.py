"""With `revisions.source = "pull-request"`, no new id may be one that the history already has."""

from stacktool.changes.history.ledger import Ledger, consult
from stacktool.context import Context
from stacktool.errors import RefusedError
from stacktool.model.reverts.history import Timeline
from stacktool.submit.triage import Triage


def check_numbers_are_free(context: Context, plan: Triage) -> None:
    """For PRs that do not exist yet this is a forecast, so it runs again once they do."""
    numbers = [
        change.pull.number
        for change in plan.to_update
        if change.pull
        and change.revisions == [f"D{change.pull.number}"]
        and not any(field.id in change.revisions for field in change.commit.message.revisions)
    ]
    if not all(change.revisions for change in plan.to_open):
        first = context.github.newest_number(plan.snapshot.repository.id) + 1
        numbers += [first + n for n, change in enumerate(plan.to_open) if not change.revisions]
    if not numbers:
        return

    def first_taken(ledger: Ledger) -> tuple[int, Timeline] | None:
        timelines = ((number, ledger.of_revision(f"D{number}")) for number in numbers)
        return next(
            ((n, timeline) for n, timeline in timelines if timeline and timeline.pr != n), None
        )

    trunk = plan.snapshot.stack.trunk
    if taken := consult(context, trunk, first_taken):
        number, timeline = taken
        raise RefusedError(
            f"#{number} would become D{number}, but {trunk.name} has D{number} already: "
            f'{(timeline.commit or "")[:10]} "{timeline.title}".',
            'Set revisions.source to "external" on the trunk, '
            "or give the commit an unused id with `stacktool link`.",
        )
