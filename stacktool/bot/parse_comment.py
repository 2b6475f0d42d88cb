"""Finding the lines of a comment that address the bot, and splitting them into words."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from stacktool.errors import UsageError

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

ALIASES = {"merge": "land"}

_LONGEST_COMMAND = 20_000  # shlex takes quadratic time over one long word.
_INVISIBLE = dict.fromkeys([0xFEFF, 0x200B])
# What editors and phones make of quotes, spaces and a double hyphen.
_TYPOGRAPHY = str.maketrans(dict.fromkeys("\u201c\u201d\u201e", '"') | {"\u00a0": " "})
_SINGLE_QUOTES = re.compile("(?<![^ =])\u2018([^\u2018]*?)\u2019(?!\\S)")
_DASH = re.compile("(?<!\\S)[\u2013\u2014](?=[a-z]{2})")
_QUOTING_TAG = re.compile(r"<(/?)(?:blockquote|pre|code)\b", re.IGNORECASE)
_SPAN_MARK = re.compile(r"\\.|`+|<!--|-->")


def read_commands(text: str, name: str) -> list[str]:
    """What follows `@name` on each line that starts so, unless it shows as quoted or code."""
    if f"@{name.lower()}" not in text.lower():
        return []
    address = re.compile(rf" {{0,3}}@{re.escape(name)}(?:\[bot\])?[:,]?(?=\s|$)", re.I)
    lines = re.split(r"\r\n|\r|\n", text.translate(_INVISIBLE))
    found = (address.match(lines[place]) for place in _unquoted_lines(lines))
    return [match.string[match.end() :].strip() for match in found if match]


def command_name(command: str) -> str:
    word = next(iter(command.split()), "help").lower()
    return ALIASES.get(word, word)


def split_words(command: str) -> list[str]:
    """As a shell would, but nothing is expanded and a backslash is only a backslash."""
    if len(command) > _LONGEST_COMMAND:
        raise UsageError(
            f"The command is longer than the limit of {_LONGEST_COMMAND:,} characters.",
            "Shorten the reason, and put the rest on the lines below.",
        )
    plain = _SINGLE_QUOTES.sub(r"'\1'", command.translate(_TYPOGRAPHY))
    lexer = shlex.shlex(_DASH.sub("--", plain), posix=True)
    lexer.whitespace_split, lexer.commenters, lexer.escape = True, "", ""
    try:
        return list(lexer)
    except ValueError:
        raise UsageError(
            "A quote is not closed.", 'Put a reason in "double quotes", all on one line.'
        ) from None


@cache
def _block_parser() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    return MarkdownIt("commonmark").disable("inline")


def _unquoted_lines(lines: list[str]) -> Iterator[int]:
    quotes = tags = 0
    for token in _block_parser().parse("\n".join(lines)):
        if token.tag == "blockquote":
            quotes += token.nesting
        elif token.type == "html_block":
            tags = _open_tags(token.content, tags)
        elif token.type == "inline" and token.map:
            span = None
            for place in range(*token.map):
                if not (quotes or tags or span):
                    yield place
                span = _open_span(lines[place], span)
                tags = tags if "`" in lines[place] else _open_tags(lines[place], tags)


def _open_tags(text: str, count: int) -> int:
    for is_closing in _QUOTING_TAG.findall(text):
        count = max(count - 1, 0) if is_closing else count + 1
    return count


def _open_span(line: str, awaited: str | None) -> str | None:
    """What would end the code span or HTML comment that this line leaves open."""
    for mark in _SPAN_MARK.findall(line):
        if awaited:
            awaited = None if mark == awaited else awaited
        elif mark[0] in "`<":
            awaited = "-->" if mark == "<!--" else mark
    return awaited
