"""The index of pending lands, which saves reading every PR, and the end of a withdrawn one."""

from collections.abc import Collection
from dataclasses import dataclass

from stacktool.bot.failures import is_transient
from stacktool.bot.repository import BotRepository
from stacktool.errors import StacktoolError
from stacktool.github.pull_loader import PullKey
from stacktool.land.merge_queue import dequeue
from stacktool.land.options import LandOptions
from stacktool.land.retarget import restore_base
from stacktool.land.target import target_of_pull
from stacktool.model.pulls.pull import Repository
from stacktool.plan import steps
from stacktool.plan.apply import Applier
from stacktool.state.records import RecordKind, ref_updates


@dataclass(frozen=True)
class PendingLand:
    """A `land` on this PR is waiting. Only an index: the comment and its reply say more."""

    pulls: tuple[int, ...]  # those that would land


PENDING_LANDS = RecordKind(PendingLand, "refs/stacktool/bot/wishes/", "stacktool bot wish")


def find_all(bot_repo: BotRepository) -> dict[int, tuple[int, ...]]:
    """For each PR with a pending land, the PRs that would land."""
    github, repo = bot_repo.github, bot_repo.repo
    stored = PENDING_LANDS.read(github, repo, PENDING_LANDS.numbers(github, repo)).items()
    return {number: each.record.pulls if each.record else (number,) for number, each in stored}


def update_index(
    bot_repo: BotRepository, repository: Repository, number: int, pulls: Collection[int]
) -> bool:
    """No PRs means no pending land. True if the index had to change."""
    stored = PENDING_LANDS.read(bot_repo.github, bot_repo.repo, [number]).get(number)
    wanted = PendingLand(tuple(sorted(pulls))) if pulls else None
    if (stored.record == wanted and wanted) if stored else wanted is None:
        return False
    context = bot_repo.context()
    updates = ref_updates(context.clone, [PENDING_LANDS.write(number, stored, wanted)])
    Applier(context, "land").apply(repository, [steps.Push((updates,))])
    return True


def abandon(bot_repo: BotRepository, number: int, queued: int | None) -> None:
    """For a land that will not run again: dequeue the PR that it queued, and restore its base."""
    context = bot_repo.context()
    loader = context.github.loader(bot_repo.repo)
    loader.ask([PullKey(number)])
    try:
        if queued:
            dequeue(context, loader.repository, queued)
        if not ((pull := loader.pulls[number]) and pull.slot):
            return
        stack = target_of_pull(context, pull, LandOptions(), loader).pulls.values()
        if bottom := next((verdict for verdict in stack if not verdict.land_state), None):
            Applier(context, "land").apply(loader.repository, restore_base(bottom))
    except StacktoolError as error:
        if is_transient(error):
            raise
        bot_repo.progress.relay(error.message)  # A retry would not help, and the land must end.
