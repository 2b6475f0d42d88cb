"""git's rules for tidying a commit message: `commit.cleanup` and the comment character."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

from stacktool.errors import ConfigError
from stacktool.model.text import split_lines

_MODES = ("default", "strip", "whitespace", "verbatim", "scissors")
_SCISSORS = "------------------------ >8 ------------------------"
_AUTOMATIC_MARKS = "#;@!$%^&|:"
_SPACE = " \t\r\n"


def comment_mark(settings: Mapping[str, str], text: str) -> str:
    mark = settings.get("core.commentstring") or settings.get("core.commentchar") or "#"
    if mark.lower() != "auto":
        return mark
    used = {line[0] for line in split_lines(text)}
    return next((mark for mark in _AUTOMATIC_MARKS if mark not in used), "#")


class Cleanup(NamedTuple):
    """How git would tidy a message: the `commit.cleanup` mode and the comment character."""

    mode: str
    mark: str

    @classmethod
    def of(cls, settings: Mapping[str, str], text: str, *, is_edited: bool) -> Self:
        mode = settings.get("commit.cleanup", "default")
        if mode not in _MODES:
            raise ConfigError(f"commit.cleanup is {mode!r}.", f"Use one of {', '.join(_MODES)}.")
        if mode == "default" or (mode == "scissors" and not is_edited):
            mode = "strip" if is_edited else "whitespace"
        return cls(mode, comment_mark(settings, text))

    def with_advice(self, text: str, advice: Sequence[str]) -> str:
        """Append advice as comments, but only in a mode in which `tidy` removes them."""
        if self.mode == "strip":
            advice = [*advice, f"New lines that start with '{self.mark}' are ignored."]
        elif self.mode == "scissors":
            advice = [_SCISSORS, "Everything from the line above is ignored.", *advice]
        else:
            return text
        ending = "\n" if text.endswith("\n") else "\n\n"
        return text + ending + "".join(f"{self.mark} {line}\n" for line in advice)

    def tidy(self, text: str, before: str) -> str:
        """A line that the message had `before` is no comment, whatever it starts with."""
        if self.mode == "verbatim":
            return text
        own = {line.rstrip(_SPACE) for line in split_lines(before)}
        lines: list[str] = []
        for line in (line.rstrip(_SPACE) for line in split_lines(text)):
            if self.mode == "scissors" and line == f"{self.mark} {_SCISSORS}":
                break
            is_comment = self.mode == "strip" and line.startswith(self.mark) and line not in own
            if not is_comment and (line or (lines and lines[-1])):
                lines.append(line)
        tidied = "\n".join(lines).rstrip("\n")
        return tidied and f"{tidied}\n"
