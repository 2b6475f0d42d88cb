"""All that a cue calls for. Doing it twice, late or out of order does no harm."""

from collections.abc import Callable, Collection, Iterable
from functools import partial
from urllib.parse import quote

from stacktool.bot import hook, pending_lands, records
from stacktool.bot.catch_up import CatchUp
from stacktool.bot.close_landed import close_arrived
from stacktool.bot.command_runner import CommandRunner, awaits_retest, react, read_orders
from stacktool.bot.commands.registry import verb_of
from stacktool.bot.events import Event
from stacktool.bot.leases import BusyError
from stacktool.bot.records import BotLease
from stacktool.bot.repository import BotRepository
from stacktool.errors import AuthError, ConfigError
from stacktool.model.settings.lanes import LOCAL

# A landing can make another possible, and that a third.
_MOST_ROUNDS = 10


def acknowledge(bot_repo: BotRepository, cue: Event) -> None:
    """Shows at once that a command was seen. It needs no clone."""
    for orders in read_orders(bot_repo, cue.comments):
        react(bot_repo, orders)


def attend(bot_repo: BotRepository, cue: Event) -> list[str]:
    """Returns a line for each deed. One part's failure is raised after the others are done."""
    return _Attendance(bot_repo).attend(cue)


def run_local_lanes(bot_repo: BotRepository, cue: Event) -> list[str]:
    """Returns when they have ended. Call it after `attend`, which marks on GitHub what is due."""
    if not (LOCAL in bot_repo.setup.offer.executors and bot_repo.config.has_lanes):
        return []
    deeds = hook.tend_local(bot_repo, {*cue.comments, *cue.heads, *cue.verdicts}, cue.branch)
    for orders in read_orders(bot_repo, pending_lands.waiting(bot_repo)):
        top = orders.conversation.number
        if any(map(awaits_retest, orders.unfinished)) and CommandRunner(bot_repo, top).retest():
            deeds.append(f"retest the tree to be landed with #{top}")
    return deeds


class _Attendance:
    def __init__(self, bot_repo: BotRepository) -> None:
        self._bot_repo = bot_repo
        self._deeds: list[str] = []
        self._failures: list[Exception] = []
        self._heads: set[int] = set()  # PRs that the hook has yet to see
        self._trunks: dict[str, str | None] = {}  # branches likewise, with their old tips
        self._verdicts: set[int] = set()  # PRs whose lands are worth another look
        self._wakes_all = False

    def attend(self, cue: Event) -> list[str]:
        bot_repo, catch_up = self._bot_repo, CatchUp(self._bot_repo)
        self._heads, self._verdicts = set(cue.heads), set(cue.verdicts)
        commented = set(cue.comments)
        if cue.commit:
            tested = bot_repo.github.conversations.open_with_head(bot_repo.repo, cue.commit)
            self._heads |= set(tested)
            self._verdicts |= {*tested, *self._wished_with_head(cue.commit)}
            # On Actions, this is how a review or a push reaches the bot.
            commented |= set(tested if cue.has_run_ended else ())
        if cue.is_catch_up:
            missed = catch_up.missed()  # First, since it says so if the token sees no repository.
            claimed = records.numbers_with(bot_repo.github, bot_repo.repo, BotLease)
            self._serve(sorted({*missed, *claimed}), claimed)
            self._call_hook(hook.tend_all)
            self._close_arrived(None, None)
            self._wakes_all = True
        self._serve(sorted(commented))
        if cue.has_run_ended:
            self._verdicts |= hook.being_retested(bot_repo)
            # Without a commit it was a lane's, whose result someone else may have recorded.
            self._wakes_all |= self._call_hook(hook.tend_running) or cue.commit is None
        if cue.branch and self._is_trunk(cue.branch):
            self._close_arrived(cue.branch, cue.old_tip)
            self._trunks[cue.branch] = cue.old_tip
        self._follow_up()
        for failure in sorted(self._failures, key=lambda error: isinstance(error, BusyError)):
            raise failure
        catch_up.finish()
        return self._deeds

    def _follow_up(self) -> None:
        for _ in range(_MOST_ROUNDS):
            heads, trunks, verdicts = self._heads, self._trunks, self._verdicts
            wakes_all = self._wakes_all or bool(trunks)
            self._heads, self._trunks, self._verdicts, self._wakes_all = set(), {}, set(), False
            if heads and self._call_hook(partial(hook.tend_pulls, numbers=sorted(heads))):
                verdicts |= heads
            for trunk, old_tip in trunks.items():
                self._call_hook(partial(hook.tend_trunk, branch=trunk, old_tip=old_tip))
            if not (wakes_all or verdicts):
                return
            waiting = pending_lands.waiting(self._bot_repo).items()
            self._serve(top for top, pulls in waiting if wakes_all or verdicts.intersection(pulls))

    def _serve(self, numbers: Iterable[int], claimed: Collection[int] = ()) -> None:
        for number in numbers:
            desk = CommandRunner(self._bot_repo, number)
            self._try(partial(desk.attend, clears_claim=number in claimed))
            for order, answer in desk.answers:
                verb = verb_of(order.command)[:20]
                self._deeds.append(f"#{number}: {verb!r} from {order.asker}: {answer.state}")
                self._heads |= set(answer.new_heads)
                if answer.pushed_trunk:
                    self._trunks.setdefault(answer.pushed_trunk, None)

    def _call_hook(self, tend: Callable[[BotRepository], list[str]]) -> bool:
        """True if it did anything."""
        return self._bot_repo.config.has_lanes and self._try(partial(tend, self._bot_repo))

    def _close_arrived(self, branch: str | None, old_tip: str | None) -> None:
        self._try(lambda: close_arrived(self._bot_repo.context(), branch, old_tip))

    def _try(self, work: Callable[[], list[str] | None]) -> bool:
        try:
            deeds = work() or []
        except AuthError:
            raise
        except ConfigError as error:  # No retry mends that, and `status` shows it.
            self._bot_repo.progress.relay(error.message)
            return False
        except Exception as error:
            self._failures.append(error)
            return False
        self._deeds += deeds
        return bool(deeds)

    def _wished_with_head(self, commit: str) -> list[int]:
        bot_repo = self._bot_repo
        wished = {number for pulls in pending_lands.waiting(bot_repo).values() for number in pulls}
        heads = bot_repo.github.conversations.heads(bot_repo.repo, wished)
        return [number for number, head in heads.items() if head == commit]

    def _is_trunk(self, branch: str) -> bool:
        """Most pushes are to someone's topic branch, which is not worth a fetch."""
        github, repo = self._bot_repo.github, self._bot_repo.repo
        loader = github.loader(repo)
        loader.ask(branches=[branch])
        if loader.tips[branch] is None or branch == loader.repository.default_branch:
            return loader.tips[branch] is not None
        using = github.open_pulls_using(repo, [branch])[branch]
        if any(pull.base == branch for pull in using):
            return True
        markers = (
            p.body.marker for p in github.pulls_that_may_be(repo, quote(branch)) if p.is_open
        )
        return any(marker and marker.base == branch for marker in markers)
