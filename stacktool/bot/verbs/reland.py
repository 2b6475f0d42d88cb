from functools import partial

import click

from stacktool.bot import landed_pulls
from stacktool.bot.errand import Answer, Errand, Right, Task
from stacktool.errors import ConflictError
from stacktool.revert.reland import reland_by_pull


@click.command()
@click.option("-m", "--message", "reason", metavar="TEXT", help="What is different this time.")
def reland(reason: str | None) -> Task:
    """Open a PR that brings back what was reverted of this change."""
    return Task(Right.WRITE, partial(_reland, landed_pulls.checked_text(reason or "")))


@landed_pulls.for_commenters()
def _reland(reason: str, errand: Errand) -> Answer:
    target, base = landed_pulls.target_of(errand), landed_pulls.trunk_of(errand)
    try:
        outcome = reland_by_pull(
            errand.context, target, reason, base, landed_pulls.asking_of(errand)
        )
    except ConflictError as error:
        error.hint = f"Settle it in a clone: `stacktool reland {errand.pull.number} --edit`"
        raise
    return landed_pulls.proposed(errand, outcome, "relands it")
