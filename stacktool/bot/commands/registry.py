"""From a command's words to its task. A usage error becomes a task that answers with the help."""

from collections.abc import Sequence
from difflib import get_close_matches
from importlib import import_module

import click

from stacktool.bot.command_context import Answer, CommandState, CommandTask, Permission
from stacktool.bot.parse_comment import ALIASES, command_name, split_words
from stacktool.errors import UsageError
from stacktool.model.markdown import code_block, code_span

COMMANDS = ("land", "cancel", "rebase", "revert", "reland", "backport", "ci", "label", "status")

_HELP = ("help", "--help", "-h")
_WIDTH = 88
_PROBLEM_LENGTH = 500


def task_for(command: str, bot_name: str) -> CommandTask:
    root = click.Context(
        click.Group(), info_name=f"@{bot_name}", help_option_names=[], terminal_width=_WIDTH
    )
    name, words = command_name(command), []
    try:
        words = split_words("".join(command.split(maxsplit=1)[1:]))
        if name in _HELP:
            return saying(_help(root, words))
        if name not in COMMANDS:
            close = get_close_matches(name[:40], [*COMMANDS, *ALIASES], n=1)
            guess = f" Did you mean {code_span(close[0])}?" if close else ""
            return refusing(
                f"I have no command {code_span(name[:40])}.{guess}\n\n{_help(root, [])}"
            )
        if words[-1:] in (["--help"], ["-h"]):
            return saying(_help(root, [name, *words]))
        with _command(name).make_context(name, list(words), root) as context:
            task = context.command.invoke(context)
        assert isinstance(task, CommandTask)
        return task
    except click.exceptions.NoArgsIsHelpError:
        problem = "Missing command."
    except click.ClickException as error:
        problem = error.format_message()
    except UsageError as error:
        problem = " ".join(filter(None, [error.message, error.hint]))
    return refusing(f"{code_span(problem[:_PROBLEM_LENGTH])}\n\n{_help(root, [name, *words])}")


def saying(text: str, state: CommandState = CommandState.DONE) -> CommandTask:
    return CommandTask(Permission.ANYONE, lambda _: Answer(text, state))


def refusing(text: str) -> CommandTask:
    return saying(text, CommandState.REFUSED)


def _command(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"stacktool.bot.commands.{name}"), name)
    return command


def _help(root: click.Context, words: Sequence[str]) -> str:
    name = command_name(" ".join(words))
    if name not in COMMANDS:
        rows = [f"{each:<10}{_command(each).get_short_help_str(_WIDTH - 10)}" for each in COMMANDS]
        rows.append(f"{'help':<10}Show this, or a command's options: help COMMAND.")
        lead = f"Start a line with {code_span(root.command_path)} and one of these:"
        return f"{lead}\n\n" + code_block("\n".join(rows))
    context = click.Context(_command(name), root, name)
    for word in words[1:2]:
        if subcommand := getattr(context.command, "commands", {}).get(word):
            context = click.Context(subcommand, context, word)
    return code_block(context.get_help())
