"""One command from a comment, on its way through the bot."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from functools import cached_property
from typing import NamedTuple

from stacktool.bot.repository import BotRepository
from stacktool.context import Context
from stacktool.model.pulls.conversation import Post
from stacktool.model.pulls.pull import PullRequest, Repository


class CommandState(StrEnum):
    WORKING = "working"
    WAITING = "waiting"
    DONE = "done"
    REFUSED = "refused"
    CANCELLED = "cancelled"

    @property
    def is_final(self) -> bool:
        return self not in (CommandState.WORKING, CommandState.WAITING)


@dataclass(frozen=True)
class Answer:
    text: str  # Markdown, in which other people's words are inside code spans or blocks
    state: CommandState = CommandState.DONE
    # What GITHUB_TOKEN does raises no event, so the bot follows up on these by itself.
    new_heads: tuple[int, ...] = ()  # PRs that the command opened, pushed to or labelled
    pushed_trunk: str | None = None
    heads: Mapping[int, str] = field(default_factory=dict)  # those that the text names as current
    waived: Mapping[int, Collection[str]] = field(default_factory=dict)  # checks, by PR
    trunk: str | None = None  # that a waiting land is for
    queued: int | None = None  # the PR that it has put in the merge queue
    retested: Mapping[int, Collection[str]] = field(default_factory=dict)  # see `Landed`


class OtherCommand(NamedTuple):
    """A `land` or `cancel` on the same PR, from someone with the right to give it."""

    verb: str
    asker: str
    state: CommandState | None


@dataclass(frozen=True)
class CommandContext:
    bot_repo: BotRepository
    repository: Repository
    pull: PullRequest
    post: Post  # the comment or review that gave the command
    asker: str  # its author, whose rights have been checked
    bot_name: str
    # Heads that the bot has stated on this PR, in a reply from before the command.
    stated_heads: Mapping[int, str] = field(default_factory=dict)
    last_answer: Answer | None = None  # to this command, without its text
    earlier: Sequence[OtherCommand] = ()
    later: Sequence[OtherCommand] = ()

    @cached_property
    def context(self) -> Context:
        return self.bot_repo.context()


class Permission(Enum):
    ANYONE = auto()  # only for a command that changes nothing
    AUTHOR = auto()  # of the PR, or anyone with write access
    WRITE = auto()


class CommandTask(NamedTuple):
    """What a verb's click command returns, having only checked its options.

    After a kill, `run` is called again, and must end as one clean run would. It raises
    `RemoteError` to be tried again later. Any other `StacktoolError` becomes the reply.
    """

    right: Permission
    run: Callable[[CommandContext], Answer]
    # For a command that waits: what `run` would answer, if it would change nothing.
    look: Callable[[CommandContext], Answer | None] | None = None
    # For one that waits for a retest: runs its local lanes. True if `run` would now get further.
    retest: Callable[[CommandContext], bool] | None = None
