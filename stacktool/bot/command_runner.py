"""One PR's commands: look, make one move, and look again, until each is answered or waits."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import replace

from stacktool.bot import pending_lands, replies
from stacktool.bot.command_context import (
    Answer,
    CommandContext,
    CommandState,
    CommandTask,
    OtherCommand,
    Permission,
)
from stacktool.bot.commands.registry import refusing, saying, task_for, verb_of
from stacktool.bot.leases import BusyError, HeldLease, claiming
from stacktool.bot.outcomes import MOST_FAILURES, about_failure, answer_for
from stacktool.bot.read_commands import COMMANDS_PER_COMMENT, Command, CommandList
from stacktool.bot.repository import BotRepository
from stacktool.bot.retarget import abandon_land
from stacktool.errors import RemoteError, UnsettledError
from stacktool.github.reads import PullKey
from stacktool.model.markdown import code_span
from stacktool.model.pulls.pull import PullRequest
from stacktool.model.text import normalize
from stacktool.plan.retry import until_settled

_RIVALS = ("land", "cancel")  # Either can end an earlier land.
_WORKING = Answer("I am on it.", CommandState.WORKING)
_WITHDRAWN = Answer(
    "I have stopped, since the command was edited or deleted.", CommandState.CANCELLED
)


def read_orders(bot_repo: BotRepository, numbers: Iterable[int]) -> list[CommandList]:
    github, repo = bot_repo.github, bot_repo.repo
    return [
        CommandList(github, repo, conversation, bot_repo.config.bot_name, bot_repo.clock.now())
        for conversation in github.conversations.read(repo, list(numbers))
    ]


def react(bot_repo: BotRepository, orders: CommandList) -> None:
    for post, reaction in orders.missing_reactions():
        try:
            bot_repo.github.conversations.react(post, reaction)
        except UnsettledError:
            raise
        except RemoteError as error:  # As on a locked PR. The reply matters more.
            bot_repo.progress.relay(error.message)


def awaits_retest(order: Command) -> bool:
    return order.state is CommandState.WAITING and bool(order.reply and order.reply.answer.retested)


def _rivals(orders: CommandList, order: Command) -> list[CommandState | None]:
    later = orders.all[orders.all.index(order) + 1 :]
    return [other.state for other in later if verb_of(other.command) in _RIVALS]


class CommandRunner:
    def __init__(self, bot_repo: BotRepository, number: int) -> None:
        self._bot_repo = bot_repo
        self._number = number
        self._conversations = bot_repo.github.conversations
        self._cleanup = ExitStack()
        self._hold: HeldLease | None = None
        # For a waiting command: how the rivals stood when it was last considered.
        self._considered: dict[replies.Key, list[CommandState | None]] = {}
        self._unseen: dict[replies.Key, CommandState] = {}  # replies that GitHub has yet to show
        self._is_last_try = False
        self.answers: list[tuple[Command, Answer]] = []

    def attend(self, *, clears_claim: bool = False) -> None:
        """`clears_claim` is for one that a dead bot may have left."""
        with self._cleanup:
            if clears_claim:
                self._claim()
            while self._settled_move():
                pass

    def retest(self) -> bool:
        """True if a land can now go on. It takes no claim, so `cancel` need not wait for a lane."""
        for orders in read_orders(self._bot_repo, [self._number]):
            for order in filter(awaits_retest, orders.unfinished):
                ctx = self._ctx(orders, order)
                retest = self._task(orders, order, ctx.pull).retest
                if retest and retest(ctx):
                    return True
        return False

    def _settled_move(self) -> bool:
        try:
            return until_settled(self._bot_repo, self._move)
        except UnsettledError:
            self._is_last_try = True
            return self._move()
        finally:
            self._is_last_try = False

    def _move(self) -> bool:
        """False once nothing is left to do."""
        for orders in read_orders(self._bot_repo, [self._number]):
            self._check_is_fresh(orders)
            react(self._bot_repo, orders)
            for reply in orders.doubled_replies:
                self._conversations.delete(reply.post)
            for reply in orders.orphaned_replies:
                if reply.answer.state is CommandState.WAITING:
                    abandon_land(self._bot_repo, self._number)
                body = replies.reply_body(reply.key, "A command was withdrawn", _WITHDRAWN)
                self._conversations.edit(reply.post, body)
            for order in orders.unfinished:
                is_due = self._considered.get(order.key) != _rivals(orders, order)
                if is_due and self._serve(orders, order):
                    return True
            waiting = (
                o.reply for o in orders.unfinished if o.state is CommandState.WAITING and o.reply
            )
            pulls = {n for reply in waiting for n in (self._number, *reply.answer.heads)}
            if not pending_lands.keep_indexed(self._bot_repo, self._number, pulls):
                return False
            # A bot that heard of an approval or a check just now could not yet find the wish.
            self._considered.clear()
            return True
        return pending_lands.keep_indexed(self._bot_repo, self._number, ())

    def _check_is_fresh(self, orders: CommandList) -> None:
        """A read can lag our own write, and would have the command carried out again."""
        shown = {order.key: order.state for order in orders.all}
        for key, state in list(self._unseen.items()):
            if shown.get(key, state) in {None, CommandState.WORKING, CommandState.WAITING} - {
                state
            }:
                raise UnsettledError(f"GitHub does not show the reply on #{self._number} yet.")
            del self._unseen[key]

    def _serve(self, orders: CommandList, order: Command) -> bool:
        """False if that took no write."""
        try:
            ctx = self._ctx(orders, order)
            task = self._task(orders, order, ctx.pull)
            answer = task.look(ctx) if task.look and order.state is CommandState.WAITING else None
            if answer and self._is_said(order, answer):
                self._considered[order.key] = _rivals(orders, order)
                return False
            if (
                order.state is CommandState.WAITING and task.look is None
            ):  # Its asker has lost the right.
                abandon_land(self._bot_repo, self._number)
            if task.right is not Permission.ANYONE and self._prepare(orders, order):
                return True
            answer = answer or task.run(ctx)
        except Exception as error:
            if (answer := answer_for(error)) is None:
                answer = self._after_failure(orders, order, error)
        self._say(orders, order, answer)
        self._considered[order.key] = _rivals(orders, order)
        self.answers.append((order, answer))
        return True

    def _prepare(self, orders: CommandList, order: Command) -> bool:
        """True if that calls for another look."""
        if self._hold is None:
            self._claim()
            return True
        self._hold.confirm()
        if order.reply is None:
            self._say(orders, order, _WORKING)
        return order.reply is None

    def _claim(self) -> None:
        self._hold = self._cleanup.enter_context(claiming(self._bot_repo.context(), self._number))

    def _after_failure(self, orders: CommandList, order: Command, error: Exception) -> Answer:
        """Raises the error, unless it has come so often that it would block the PR for good."""
        may_settle = isinstance(error, UnsettledError) and not self._is_last_try
        if may_settle or isinstance(error, BusyError):
            raise error
        failures = (order.reply.failures if order.reply else 0) + 1
        answer = about_failure(error, failures)
        if failures >= MOST_FAILURES:
            return answer
        last = order.reply.answer if order.reply else _WORKING
        with suppress(RemoteError):
            self._say(orders, order, replace(last, text=answer.text), failures)
        raise error

    def _ctx(self, orders: CommandList, order: Command) -> CommandContext:
        loader = self._bot_repo.github.loader(self._bot_repo.repo)
        loader.ask([PullKey(self._number)])
        if (pull := loader.pulls[self._number]) is None:
            raise UnsettledError(f"#{self._number} is gone.")
        place = orders.all.index(order) if verb_of(order.command) in _RIVALS else None
        return CommandContext(
            self._bot_repo,
            loader.repository,
            pull,
            order.post,
            order.asker,
            self._bot_repo.config.bot_name,
            orders.stated_before(order),
            order.reply.answer if order.reply else None,
            earlier=[] if place is None else [*self._neighbours(orders.all[:place], pull)],
            later=[] if place is None else [*self._neighbours(orders.all[place + 1 :], pull)],
        )

    def _neighbours(self, others: Iterable[Command], pull: PullRequest) -> Iterator[OtherCommand]:
        for order in others:
            verb = verb_of(order.command)
            if verb in _RIVALS and order.state is not CommandState.REFUSED:
                right = task_for(order.command, self._bot_repo.config.bot_name).right
                if right is not Permission.ANYONE and self._may(order.asker, right, pull):
                    yield OtherCommand(verb, order.asker, order.state)

    def _task(self, orders: CommandList, order: Command, pull: PullRequest) -> CommandTask:
        if order.line >= COMMANDS_PER_COMMENT:
            return refusing(f"I read only {COMMANDS_PER_COMMENT} commands in one comment.")
        above = (o for o in orders.all if o.post is order.post and o.line < order.line)
        if order.reply is None and any(other.state is CommandState.REFUSED for other in above):
            return saying("Skipped, since a command above it failed.", CommandState.CANCELLED)
        task = task_for(order.command, self._bot_repo.config.bot_name)
        if self._may(order.asker, task.right, pull):
            return task
        who = "the PR's author and people" if task.right is Permission.AUTHOR else "people"
        slug = code_span(self._bot_repo.repo.slug)
        return refusing(f"Only {who} with write access to {slug} can ask for that.")

    def _may(self, login: str, right: Permission, pull: PullRequest) -> bool:
        if right is Permission.ANYONE or (right is Permission.AUTHOR and login == pull.author):
            return True
        # Never from a cache: a land may have waited for days.
        return self._bot_repo.github.rest.permission(self._bot_repo.repo, login) in (
            "admin",
            "write",
        )

    def _body(self, order: Command, answer: Answer, failures: int = 0) -> str:
        heading = replies.echo(self._bot_repo.config.bot_name, order.command, order.post)
        return replies.reply_body(order.key, heading, answer, failures)

    def _is_said(self, order: Command, answer: Answer, failures: int = 0) -> bool:
        said = order.reply.post.body if order.reply else ""
        return normalize(said) == normalize(self._body(order, answer, failures))

    def _say(self, orders: CommandList, order: Command, answer: Answer, failures: int = 0) -> None:
        if self._is_said(order, answer, failures):
            return
        body = self._body(order, answer, failures)
        if order.reply:
            self._conversations.edit(order.reply.post, body)
        else:
            self._conversations.add(orders.conversation, body)
        self._unseen[order.key] = answer.state
