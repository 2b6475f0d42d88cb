"""The bot's one reply to each command. Its first line records how far the command has got."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import NamedTuple, Self

from stacktool.bot.command_context import Answer, CommandState
from stacktool.errors import RefusedError, StacktoolError
from stacktool.model import limits
from stacktool.model.decoding import decoded
from stacktool.model.markdown import code_block, code_span
from stacktool.model.patterns import OID
from stacktool.model.pulls.conversation import Post
from stacktool.model.text import readable
from stacktool.model.words import shortened

VERSION = 1

_MARKER = re.compile(r"<!-- stacktool-reply v([0-9]{1,4}) (\{[^\r\n]*\}) -->")
_NUMBER = re.compile("[1-9][0-9]{0,8}")
# So that no name of a check can end the HTML comment.
_ESCAPES = {ord(mark): f"\\u{ord(mark):04x}" for mark in "<>"}
_SIGNS = {
    CommandState.WORKING: "\N{GEAR}\N{VARIATION SELECTOR-16}",
    CommandState.WAITING: "\N{HOURGLASS WITH FLOWING SAND}",
    CommandState.DONE: "\N{WHITE HEAVY CHECK MARK}",
    CommandState.REFUSED: "\N{CROSS MARK}",
    CommandState.CANCELLED: "\N{NO ENTRY SIGN}",
}
_ECHO_LENGTH = 120
_ERROR_LENGTH = 8000
_MEMO_LENGTH = 50_000
_CUT = "\n\nThere is no room for the rest."


class Key(NamedTuple):
    post: str  # the node id of a comment or review
    line: int  # among its commands


@dataclass(frozen=True)
class _Memo:
    to: str
    line: int
    state: str
    heads: Mapping[str, str] = field(default_factory=dict)
    waived: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    failures: int = 0
    trunk: str = ""
    queued: int = 0
    retested: Mapping[str, tuple[str, ...]] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    post: Post
    key: Key
    answer: Answer  # without its text
    failures: int  # in a row

    @classmethod
    def of(cls, post: Post) -> Self | None:
        """Anyone can write a marker, so the caller must check who did."""
        if (marker := _MARKER.match(post.body)) is None:
            return None
        try:
            memo = decoded(_Memo, json.loads(marker[2]))
            state = CommandState(memo.state)
        except (ValueError, TypeError, RecursionError):
            return None
        heads = {
            int(number): oid
            for number, oid in memo.heads.items()
            if _NUMBER.fullmatch(number) and OID.fullmatch(oid)
        }
        answer = Answer(
            "",
            state,
            heads=heads,
            waived=_by_number(memo.waived),
            trunk=memo.trunk or None,
            queued=memo.queued if memo.queued in heads else None,
            retested=_by_number(memo.retested),
        )
        return cls(post, Key(memo.to, memo.line), answer, memo.failures)


def is_reply(post: Post) -> bool:
    return _MARKER.match(post.body) is not None


def check_version(post: Post) -> None:
    """To overlook a newer bot's reply would be to carry its command out again."""
    if (marker := _MARKER.match(post.body)) and int(marker[1]) > VERSION:
        raise RefusedError(f"{post.url} is by a newer stacktool.", "Upgrade stacktool.")


def echo(bot_name: str, command: str, post: Post) -> str:
    shown = shortened(command, _ECHO_LENGTH)
    return f"{code_span(f'@{bot_name} {shown}')} [from {code_span(post.author or '')}]({post.url})"


def reply_body(key: Key, heading: str, answer: Answer, failures: int = 0) -> str:
    memo = _Memo(
        *key,
        answer.state,
        {str(number): oid for number, oid in answer.heads.items()},
        {str(number): tuple(names) for number, names in answer.waived.items() if names},
        failures,
        answer.trunk or "",
        answer.queued or 0,
        {str(number): tuple(sorted(trees)) for number, trees in sorted(answer.retested.items())},
    )
    if len(data := _encoded(memo)) > _MEMO_LENGTH:  # Those checks then stop the land instead.
        data = _encoded(replace(memo, waived={}))
    body = f"<!-- stacktool-reply v{VERSION} {data} -->\n{_SIGNS[answer.state]} {heading}\n\n"
    if len(body := readable(body + answer.text)) <= limits.DESCRIPTION_LENGTH:
        return body
    # Between lines, since half a code span would be Markdown.
    return body[: limits.DESCRIPTION_LENGTH - len(_CUT)].rpartition("\n")[0] + _CUT


def _by_number(lists: Mapping[str, tuple[str, ...]]) -> dict[int, Collection[str]]:
    return {int(number): words for number, words in lists.items() if _NUMBER.fullmatch(number)}


def _encoded(memo: _Memo) -> str:
    fields = {name: value for name, value in asdict(memo).items() if value or name == "line"}
    return json.dumps(fields, separators=(",", ":")).translate(_ESCAPES)


def about_error(error: StacktoolError) -> str:
    """An error quotes titles and paths, so it is shown as code."""
    return code_block("\n".join(filter(None, [error.message[:_ERROR_LENGTH], error.hint])))
