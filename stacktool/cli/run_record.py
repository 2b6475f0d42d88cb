"""Recording how a run ended, without its secrets, in the log that `rage` reads."""

import re
import shlex
from collections.abc import Sequence
from contextlib import suppress

import click

from stacktool.cli.invocation import Invocation
from stacktool.errors import StacktoolError, UsageError
from stacktool.model.secrets import HIDDEN, scrubbed, secrets_in
from stacktool.state.run_log import LoggedRun, record_run

_LONGEST = 6000
_CONFIG_WORDS = {
    "config",
    "get",
    "set",
    "unset",
    "list",
    "--global",
    "--unset",
    "--list",
    "--debug",
}


def record(
    invocation: Invocation, words: Sequence[str], exit_code: int, error: Exception | None
) -> None:
    with suppress(StacktoolError, OSError):
        secrets = known_secrets(invocation) + _pasted_tokens(words)
        # Before they are quoted, which can break a secret in two.
        plain = [scrubbed(word, secrets) for word in _without_config_value(words)]
        run = LoggedRun(
            int(invocation.started),
            shlex.join(["stacktool", *plain]),
            exit_code,
            round(float(invocation.clock.now() - invocation.started), 2),
            _error_words(error) if error else None,
            _call_stack(error) if error else None,
            [line for each in invocation.connections for line in list(each.exchanges)],
        )
        # Scrubbed first, or the cut could leave half a secret.
        record_run(invocation.clone, run.with_text(lambda text: _cut(scrubbed(text, secrets))))


def known_secrets(invocation: Invocation) -> list[str]:
    secrets = secrets_in(invocation.env) + [each.token.secret for each in invocation.connections]
    with suppress(UsageError):
        if ghstack := invocation.ghstack_settings(invocation.clone):
            secrets += secrets_in(ghstack.values)
    return secrets


def _error_words(error: Exception) -> str:
    if isinstance(error, StacktoolError):
        return error.message
    return f"{type(error).__name__}: {error}"


def _call_stack(error: Exception) -> str | None:
    """Only for a bug or a Ctrl-C; our own errors explain themselves."""
    if isinstance(error, StacktoolError | click.ClickException):
        return None
    import traceback

    return "".join(traceback.format_exception(error))


def _cut(text: str) -> str:
    half = _LONGEST // 2
    return text if len(text) <= _LONGEST else f"{text[:half]} [...] {text[-half:]}"


def _pasted_tokens(words: Sequence[str]) -> list[str]:
    """An older token has no prefix to know it by, but `auth` and `config` take no such word."""
    is_about_tokens = not {"auth", "config"}.isdisjoint(words[:2])
    return [word for word in words if is_about_tokens and re.fullmatch(r"\w{30,}", word)]


def _without_config_value(words: Sequence[str]) -> Sequence[str]:
    """Someone used to ghstack may well type a token there."""
    if "config" not in words[:2]:
        return words
    key = next((place for place, word in enumerate(words) if word not in _CONFIG_WORDS), len(words))
    return [*words[: key + 1], *([HIDDEN] if words[key + 1 :] else [])]
