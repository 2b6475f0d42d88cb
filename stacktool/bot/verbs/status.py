import click

from stacktool.bot import wishes
from stacktool.bot.errand import Answer, Errand, Right, Task
from stacktool.bot.tables import stack_list
from stacktool.model.markdown import code_span
from stacktool.stack.pull_status import status_of
from stacktool.stack.status import ChangeStatus


@click.command()
def status() -> Task:
    """Say what holds back this PR and those below it."""
    return Task(Right.ANYONE, _report)


def _report(errand: Errand) -> Answer:
    number = errand.pull.number
    found = status_of(errand.context, str(number), None, local=False)
    rows = [(entry.change.pr, _standing(entry), entry.blockers) for entry in found.changes]
    waiting = wishes.waiting(errand.station).items()
    notes = [f"A land is waiting on #{top}." for top, pulls in waiting if number in pulls]
    return Answer("\n\n".join([stack_list(rows), *notes, *map(code_span, found.notes)]))


def _standing(entry: ChangeStatus) -> str:
    if not entry.wants_to_land:
        return f"has landed in {entry.change.commit}"
    return "is not ready" if entry.blockers else "is ready to land"
