"""Translating ghstack's command line, when the program is run through a link named `ghstack`."""

from collections.abc import Sequence

import click

from stacktool.cli.invocation import Invocation
from stacktool.cli.main import main
from stacktool.cli.terminal import Terminal

_OWN_OPTIONS = {"-h", "--help", "-V", "--version"}


def run_as_ghstack(words: Sequence[str]) -> None:
    invocation = Invocation()
    invocation.env.setdefault("GHSTACK", "1")  # Hooks look for it.
    main.epilog = "Run as `ghstack` with no command, it submits, and takes submit's options."
    main(_translate(words, invocation.terminal), prog_name="ghstack", obj=invocation)


def _translate(words: Sequence[str], terminal: Terminal) -> list[str]:
    debug = [word for word in words[:1] if word == "--debug"]
    rest = list(words[len(debug) :])
    if not rest or (rest[0].startswith("-") and rest[0] not in _OWN_OPTIONS):
        rest = _with_command_first(main.commands["submit"], rest)
    if rest[0] == "land":
        rest = _without_bare_force(rest, terminal)
    return debug + rest


def _with_command_first(submit: click.Command, words: list[str]) -> list[str]:
    """Only submit's own parser can tell the command in `-u land` from the note in `-m land`."""
    parsed = submit.make_context(
        "ghstack", list(words), resilient_parsing=True, allow_interspersed_args=False
    )
    start = len(words) - len(parsed.params.get("revisions") or ())
    # The options then go to that command, which refuses those that it does not have.
    return [*(words[start : start + 1] or ["submit"]), *words[:start], *words[start + 1 :]]


def _without_bare_force(words: list[str], terminal: Terminal) -> list[str]:
    """ghstack's flag is about closed PRs, so it must not skip checks."""
    if "--force" not in words or any(word.partition("=")[0] == "--reason" for word in words):
        return words
    terminal.note(
        "--force alone has no effect. ghstack's lands the closed PRs of a stack too; here, reopen "
        "them with `stacktool submit --reopen`. To skip checks, add --reason TEXT."
    )
    return [word for word in words if word != "--force"]
