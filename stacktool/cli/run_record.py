"""Recording how a run ended, without its secrets or free text, in the log that `rage` reads."""

import re
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import click

from stacktool.cli.invocation import Invocation
from stacktool.errors import StacktoolError
from stacktool.model.secrets import HIDDEN, scrubber, secrets_in
from stacktool.state.error_text import call_stack, error_line, own_words
from stacktool.state.run_log import VERSION, LoggedRun, record_run

_LONGEST = 6000
_CONFIG_ACTIONS = ("get", "set", "unset", "list")
# The metavars of options that take a name. Any other text option, also a future one, is free text.
_NAME_METAVARS = {
    *("BRANCH", "REF", "PR", "V", "LANE", "NAME", "NAMES", "PLATFORM", "GLOB", "FILE:N", "DATE"),
    *("HOST", "ADDRESS", "ID", "USER", "OWNER/NAME"),
}
_PLAIN_TARGET = re.compile(r"[#D]?[0-9]{1,7}|HEAD[~^0-9]*")


def record(
    invocation: Invocation,
    root: click.Command,
    words: Sequence[str],
    exit_code: int,
    error: Exception | None,
) -> None:
    with suppress(StacktoolError, OSError):
        secrets = known_secrets(invocation) + _pasted_tokens(words)
        kept, free_text = _split_free_text(root, words)
        scrub, scrub_all = scrubber(secrets), scrubber(secrets + free_text)
        # Before they are quoted, which can break a secret in two.
        command = shlex.join(["stacktool", *map(scrub, kept)])
        run = LoggedRun(
            int(invocation.started),
            command,
            exit_code,
            round(float(invocation.clock.now() - invocation.started), 2),
            _error_words(error, kept) if error else None,
            _call_stack(error) if error else None,
            [line for each in invocation.connections for line in list(each.exchanges)],
        )
        # Scrubbed first, or the cut could leave half a secret.
        run = run.with_text(lambda text: _cut(scrub_all(text)))
        record_run(invocation.clone, run._replace(command=_cut(scrub(command))))


def without_free_text(root: click.Command, run: LoggedRun) -> LoggedRun:
    """Earlier releases logged the whole command line, and the whole error."""
    if run.version >= VERSION:
        return run
    try:
        words = shlex.split(run.command)[1:]
    except ValueError:  # It was cut inside quotes.
        words = [*run.command.split()[1:2], HIDDEN]
    kept, free_text = _split_free_text(root, words)
    run = run.with_text(scrubber(free_text))
    frames = re.findall(r'(?m)^  File ".*", line [0-9]+, in \S+$', run.traceback or "")
    return run._replace(
        command=shlex.join(["stacktool", *kept]),
        error=run.error and own_words(run.error, kept, from_all_modules=True),
        traceback="\n".join(frames) or None,
    )


def known_secrets(invocation: Invocation) -> list[str]:
    secrets = secrets_in(invocation.env) + [each.token.secret for each in invocation.connections]
    with suppress(StacktoolError, OSError):
        if ghstack := invocation.ghstack_settings(invocation.clone):
            secrets += secrets_in(ghstack.values)
    return secrets


def _split_free_text(root: click.Command, words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The words with their free text hidden, and that text, which an error may quote."""
    parts = list(_classify(root, words))
    return [kept + HIDDEN * bool(text) for kept, text in parts], [text for _, text in parts]


def _classify(command: click.Command, words: Iterable[str]) -> Iterator[tuple[str, str]]:
    """Each word as the part to keep and the part to hide. click cannot parse a mistyped line."""
    rest, arguments = iter(words), 0
    has_options = True
    may_be_text = False  # as after a mistyped option, or a message without its quotes
    for word in rest:
        if word == "--" and has_options:
            has_options = False
            yield word, ""
        elif word.startswith("-") and has_options:
            option, name, value = _read_option(command, word)
            if option is None and may_be_text:
                name, value = "", word
            elif option and not option.is_flag and name == word and not word.endswith("="):
                yield word, ""
                name, value = "", next(rest, "")
            is_text = option is None or not _is_name(option, value)
            if name or value:
                yield (name, value) if is_text else (name + value, "")
            may_be_text |= is_text
        elif isinstance(command, click.Group) and word in command.commands:
            command = command.commands[word]
            yield word, ""
        elif command.name == "config":  # Someone used to ghstack may type a token as the value.
            yield ("", word) if arguments else (word, "")
            arguments += word not in _CONFIG_ACTIONS
        else:
            arguments += 1
            is_extra = arguments > _most_arguments(command)
            is_prose = re.search(r"\s|^:/|\^\{/", word)  # or git's search for a message
            is_hidden = is_extra or is_prose or (may_be_text and not _PLAIN_TARGET.fullmatch(word))
            yield ("", word) if is_hidden else (word, "")


def _read_option(command: click.Command, word: str) -> tuple[click.Option | None, str, str]:
    """The option if it is known, the word up to its value, and a value that is in the word."""
    options = {
        name: option
        for option in command.params
        if isinstance(option, click.Option)
        for name in (*option.opts, *option.secondary_opts)
    }
    if word.startswith("--"):
        name = re.split(r"[=\s]", word)[0]
        end = len(name) + 1
    else:
        end = 2  # Flags may come first in the word, as in `-amTEXT`.
        while end < len(word) and (flag := options.get(f"-{word[end - 1]}")) and flag.is_flag:
            end += 1
        name = f"-{word[end - 1 : end]}"
    return options.get(name), word[:end], word[end:]


def _is_name(option: click.Option, value: str) -> bool:
    """Whether the value is a name, a path, a number or a choice, and so not free text."""
    if option.is_flag:
        return not value
    if option.type is click.STRING:
        return option.metavar in _NAME_METAVARS and not re.search(r"[=\s]", value)
    with suppress(click.BadParameter):
        return isinstance(option.type, click.Path) or option.type(value) is not None
    return False


def _most_arguments(command: click.Command) -> float:
    if isinstance(command, click.Group):
        return 1  # a mistyped command
    counts = [each.nargs for each in command.params if isinstance(each, click.Argument)]
    return float("inf") if -1 in counts else sum(counts)


def _error_words(error: Exception, kept: Sequence[str]) -> str:
    if isinstance(error, click.ClickException):  # It quotes only the command line.
        return f"{type(error).__name__}: {error}"
    return error_line(error, kept)


def _call_stack(error: Exception) -> str | None:
    """Only for a bug or a Ctrl-C; our own errors explain themselves."""
    return None if isinstance(error, StacktoolError | click.ClickException) else call_stack(error)


def _cut(text: str) -> str:
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]} [...] {text[-half:]}"


def _pasted_tokens(words: Sequence[str]) -> list[str]:
    """An older token has no prefix to know it by, but `auth` and `config` take no such word."""
    is_about_tokens = not {"auth", "config"}.isdisjoint(words[:2])
    return [word for word in words if is_about_tokens and re.fullmatch(r"\w{30,}", word)]
