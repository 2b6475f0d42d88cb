"""A PR that the merge route has pointed at the trunk would be stuck there once its land ends."""

from stacktool.bot.outcomes import answer_for
from stacktool.bot.repository import BotRepository
from stacktool.context import Context
from stacktool.errors import StacktoolError
from stacktool.gate.checks import Waiver
from stacktool.gate.verdict import PullVerdict
from stacktool.github.reads import PullKey
from stacktool.land.routes.merge import retreat
from stacktool.model.pulls.pull import Repository
from stacktool.plan.apply import Applier
from stacktool.query.pull_status import inspect_pull


def point_back(context: Context, repository: Repository, bottom: PullVerdict) -> None:
    Applier(context, "land").apply(repository, retreat(bottom))


def abandon_land(bot_repo: BotRepository, number: int) -> None:
    """For a waiting land that will not run again, and so cannot tidy up after itself."""
    context = bot_repo.context()
    loader = context.github.loader(bot_repo.repo)
    loader.ask([PullKey(number)])
    if not ((pull := loader.pulls[number]) and pull.slot):
        return
    try:
        stack = inspect_pull(context, loader, pull, None, Waiver()).stack_of(number)
        if bottom := next((verdict for verdict in stack if not verdict.land_state), None):
            point_back(context, loader.repository, bottom)
    except StacktoolError as error:
        if answer_for(error) is None:
            raise
        bot_repo.progress.relay(error.message)  # No retry mends that, and the land must end.
