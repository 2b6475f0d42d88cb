"""From a PR's conversation to the commands in it, each with the reply that it has so far."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property

from stacktool.bot import replies
from stacktool.bot.command_context import CommandState
from stacktool.bot.parse_comment import command_name, read_commands
from stacktool.bot.replies import CommandKey, Reply
from stacktool.changes.access import is_insider
from stacktool.github.client import GitHub
from stacktool.model.pulls.conversation import Conversation
from stacktool.model.pulls.timeline import Post
from stacktool.model.remote import RepoId

# As long as GitHub lets a delivery be sent again. An older command is ignored.
MEMORY_SECONDS = 3 * 24 * 3600
COMMANDS_PER_COMMENT = 5
# Each costs a reply, and GitHub allows the bot only so many writes.
_OUTSIDERS_COMMANDS_PER_HOUR = 10

SEEN, DONE, NOT_DONE = "EYES", "THUMBS_UP", "CONFUSED"
# On a waiting `land -i`, whose reply alone says what was waived.
HAS_WAIVED = "ROCKET"


@dataclass(frozen=True)
class Command:
    """One line of a comment that addresses the bot."""

    post: Post
    line: int
    text: str  # without the bot's name
    reply: Reply | None

    @property
    def key(self) -> CommandKey:
        return CommandKey(self.post.node_id, self.line)

    @property
    def name(self) -> str:
        return command_name(self.text)

    @property
    def asker(self) -> str:
        return self.post.author or ""

    @property
    def state(self) -> CommandState | None:
        return self.reply.answer.state if self.reply else None

    @property
    def has_lost_waivers(self) -> bool:
        """Whether someone has deleted the reply that held them."""
        return self.reply is None and HAS_WAIVED in self.post.own_reactions


class CommandList:
    """The commands in one PR's conversation."""

    def __init__(
        self,
        github: GitHub,
        repo: RepoId,
        conversation: Conversation,
        bot_name: str,
        now: float,
        *,
        is_bot: bool = True,
    ) -> None:
        self._is_bot = is_bot
        self.conversation = conversation
        self._github = github
        self._repo = repo
        self._bot_name = bot_name
        self._now = now

    @cached_property
    def all(self) -> list[Command]:
        """Oldest first."""
        first = {reply.key: reply for reply in reversed(self._replies)}
        return [
            Command(post, line, text, first.get(CommandKey(post.node_id, line)))
            for post, texts in self._posts_with_commands()
            for line, text in enumerate(texts)
        ]

    @cached_property
    def unfinished(self) -> list[Command]:
        return [command for command in self.all if self._is_unfinished(command)]

    @property
    def doubled_replies(self) -> list[Reply]:
        first = {reply.key: reply for reply in reversed(self._replies)}
        return [reply for reply in self._replies if first[reply.key] is not reply]

    @property
    def orphaned_replies(self) -> list[Reply]:
        """Their command was edited or deleted while it was under way."""
        keys = {command.key for command in self.all}
        return [r for r in self._replies if r.key not in keys and not r.answer.state.is_final]

    def missing_reactions(self) -> Iterator[tuple[Post, str]]:
        """A reply can be deleted, but nobody can take away the reaction that marks its end."""
        busy = {command.post.node_id for command in self.unfinished}
        failed = {
            command.post.node_id for command in self.all if command.state is not CommandState.DONE
        }
        for post in {command.post.node_id: command.post for command in self.all}.values():
            if post.node_id in busy:
                if SEEN not in post.own_reactions:
                    yield post, SEEN
                if HAS_WAIVED not in post.own_reactions and self._waits_with_waivers(post):
                    yield post, HAS_WAIVED
            elif post.own_reactions - {HAS_WAIVED} == {SEEN}:
                yield post, NOT_DONE if post.node_id in failed else DONE

    def _waits_with_waivers(self, post: Post) -> bool:
        commands = [command for command in self.all if command.post is post]
        return all(command.reply for command in commands) and any(
            command.state is CommandState.WAITING
            and not {"-i", "--ignore-failing"}.isdisjoint(command.text.split())
            for command in commands
        )

    def stated_before(self, command: Command) -> Mapping[int, str]:
        """Heads that the timeline shows to have been there before the command."""
        stated: dict[int, str] = {}
        by_post = {reply.post.node_id: reply for reply in self._replies}
        for post in self.conversation.posts:
            if post is command.post:
                break
            if post.reviewed_head:
                stated[self.conversation.number] = post.reviewed_head
            is_older = post.edited is None or post.edited < command.post.written
            if is_older and (reply := by_post.get(post.node_id)):
                stated |= reply.answer.heads
        return stated

    def _posts_with_commands(self) -> Iterator[tuple[Post, list[str]]]:
        """Without those that were edited, or are over an outsider's hourly limit."""
        given: dict[str, list[datetime]] = {}
        for post in self.conversation.posts:
            if not post.author or post.edited or post.is_by_app or replies.is_reply(post):
                continue
            commands, times = self._commands_in(post), given.setdefault(post.author, [])
            lately = sum(post.written - time < timedelta(hours=1) for time in times)
            if commands and (
                lately < _OUTSIDERS_COMMANDS_PER_HOUR
                or self._github.can_write(self._repo, post.author)
            ):
                times += [post.written] * len(commands)
                yield post, commands

    def _commands_in(self, post: Post) -> list[str]:
        is_own = self._is_bot and post.author == self.conversation.viewer
        commands = [] if is_own else read_commands(post.body, self._bot_name)
        return commands[: COMMANDS_PER_COMMENT + 1]

    def _is_unfinished(self, command: Command) -> bool:
        reactions = command.post.own_reactions
        # Any writer can edit a reply, so the reaction decides.
        if self._is_bot and not reactions.isdisjoint({DONE, NOT_DONE}):
            return False
        if command.state:
            return not command.state.is_final
        is_recent = self._now - command.post.written.timestamp() < MEMORY_SECONDS
        return is_recent or SEEN in reactions

    @cached_property
    def _replies(self) -> list[Reply]:
        posts = [p for p in self.conversation.posts if replies.is_reply(p) and self._is_trusted(p)]
        for post in posts:
            replies.check_version(post)
        return [self._believed(reply) for reply in map(Reply.of, posts) if reply]

    @cached_property
    def _ended_posts(self) -> set[str]:
        posts = self.conversation.posts
        return {post.node_id for post in posts if post.own_reactions & {DONE, NOT_DONE}}

    def _believed(self, reply: Reply) -> Reply:
        """Any writer can edit the bot's reply, or post one of their own."""
        post, viewer = reply.post, self.conversation.viewer
        if not self._is_bot:
            return reply
        editor = post.editor or ""
        if post.edited and editor not in (post.author, viewer) and not editor.endswith("[bot]"):
            return reply.as_tampered(has_ended=reply.key.post in self._ended_posts)
        if post.author == viewer or post.is_by_app:
            return reply
        return replace(reply, answer=replace(reply.answer, waived={}))

    def _is_trusted(self, post: Post) -> bool:
        """Another bot may run under an account of its own."""
        return post.author == self.conversation.viewer or is_insider(
            self._github, self._repo, post.author, is_app=post.is_by_app
        )
