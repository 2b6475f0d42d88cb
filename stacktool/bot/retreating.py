"""A PR that the merge route has pointed at the trunk would be stuck there once its land ends."""

from stacktool.bot.outcomes import answer_for
from stacktool.bot.station import Station
from stacktool.errors import StacktoolError
from stacktool.gate.checks import Waiver
from stacktool.gate.inspection import Case
from stacktool.github.reads import Lookup
from stacktool.land.by_merge import retreat
from stacktool.model.pull import Repository
from stacktool.repo.apply import Applier
from stacktool.repo.context import Context
from stacktool.repo.journal import Journal
from stacktool.stack.pull_status import inspect_pull


def point_back(context: Context, repository: Repository, bottom: Case) -> None:
    Applier(context, Journal(context), "land").apply(repository, retreat(bottom))


def abandon_land(station: Station, number: int) -> None:
    """For a waiting land that will not run again, and so cannot tidy up after itself."""
    context = station.context()
    survey = context.github.survey(station.repo)
    survey.ask([Lookup(number)])
    if not ((pull := survey.pulls[number]) and pull.slot):
        return
    try:
        stack = inspect_pull(context, survey, pull, None, Waiver()).stack_of(number)
        if bottom := next((case for case in stack if not case.arrival), None):
            point_back(context, survey.repository, bottom)
    except StacktoolError as error:
        if answer_for(error) is None:
            raise
        station.progress.relay(error.message)  # No retry mends that, and the land must end.
