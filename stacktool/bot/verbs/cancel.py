"""`cancel`. A `land` looks ahead for one and ends itself, so this only says what became of it."""

from itertools import takewhile

import click

from stacktool.bot import wishes
from stacktool.bot.errand import Answer, Errand, Right, State, Task
from stacktool.model.words import listed


@click.command()
def cancel() -> Task:
    """Take back a land that is waiting on this PR."""
    return Task(Right.AUTHOR, _report)


def _report(errand: Errand) -> Answer:
    number = errand.pull.number
    lands = takewhile(lambda other: other.verb == "land", reversed(errand.earlier))
    states = {land.state for land in lands}
    waiting = wishes.waiting(errand.station).items()
    if above := [f"#{top}" for top, pulls in waiting if number in pulls and top != number]:
        text = f"A land on {listed(above)} includes this PR and still waits. Cancel it there."
        return Answer(text, State.REFUSED)
    if State.DONE in states:
        return Answer("Too late: this has landed.", State.REFUSED)
    if errand.station.github.is_queued(errand.repository.id, number):
        text = "I will do no more, but this is still in the merge queue. Take it out on GitHub."
        return Answer(text, State.REFUSED)
    if State.CANCELLED in states:
        return Answer("Cancelled. I will not land this until I am asked again.")
    return Answer("No land was waiting here.")
