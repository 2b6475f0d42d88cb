"""The `stacktool` command, and the one place where failures become messages and exit codes."""

import os
import sys
from collections.abc import Sequence
from typing import Any, NoReturn

import click

from stacktool import __version__
from stacktool.cli.commands.auth import auth
from stacktool.cli.commands.close import close
from stacktool.cli.commands.completion import completion
from stacktool.cli.commands.demo import demo
from stacktool.cli.commands.link import link
from stacktool.cli.commands.phab import phab
from stacktool.cli.commands.revisions import revisions
from stacktool.cli.commands.sandbox import sandbox
from stacktool.cli.commands.show import show
from stacktool.cli.commands.status import status
from stacktool.cli.commands.submit import submit
from stacktool.cli.commands.sync import sync
from stacktool.cli.commands.unlink import unlink
from stacktool.cli.invocation import Invocation
from stacktool.errors import StacktoolError, UsageError

_SECTIONS: dict[str, list[click.Command]] = {
    "Work on a stack": [submit, status, sync, unlink, close],
    "Follow revisions": [show, revisions, link, phab],
    "Set up": [auth, demo, sandbox, completion],
}


class _InterruptedError(StacktoolError):
    kind = "interrupted"
    exit_code = 130


class _InternalError(StacktoolError):
    kind = "internal"
    exit_code = 70


class _Stacktool(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **extra: Any) -> NoReturn:
        words = list(sys.argv[1:] if args is None else args)
        flags = words[: words.index("--")] if "--" in words else words
        invocation = extra.pop("obj", None) or Invocation()
        extra |= {"standalone_mode": False, "obj": invocation}
        code: int | None
        try:
            code = super().main(words, *rest, **extra)
            sys.stdout.flush()
        except BrokenPipeError:
            # Or Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            code = 141
        except Exception as caught:
            invocation.terminal.stop()
            if "--debug" in flags:
                sys.excepthook(type(caught), caught, caught.__traceback__)
            code = _report(invocation, _explain(caught), "--json" in flags)
        finally:
            invocation.close()
        sys.exit(code or 0)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{c.name:10}", c.get_short_help_str(64)) for c in commands])


def _explain(caught: Exception) -> StacktoolError:
    match caught:
        case StacktoolError():
            return caught
        case click.ClickException():
            context = getattr(caught, "ctx", None)
            command = context.command_path if context else "stacktool"
            return UsageError(caught.format_message(), f"See `{command} --help`.")
        case click.Abort():
            return _InterruptedError("Interrupted.", "Run the same command again to continue.")
        case OSError():
            return UsageError(str(caught), "Put that right, then run the same command again.")
    return _InternalError(
        f"stacktool has a bug: {type(caught).__name__}: {caught}",
        "Run the command again with --debug, and report what it prints.",
    )


def _report(invocation: Invocation, error: StacktoolError, as_json: bool) -> int:
    terminal = invocation.terminal
    if as_json:
        fields = {"kind": error.kind, "message": error.message, "hint": error.hint}
        terminal.show_json({"error": fields})
    terminal.say("error", "red", error.message)
    if error.hint:
        terminal.say(" hint", None, error.hint)
    return error.exit_code


def _accept_debug(command: click.Command) -> None:
    about = "Show a traceback on failure."
    command.params.append(click.Option(["--debug"], is_flag=True, expose_value=False, help=about))
    for subcommand in getattr(command, "commands", {}).values():
        _accept_debug(subcommand)


@click.group(
    "stacktool",
    cls=_Stacktool,
    commands=[command for commands in _SECTIONS.values() for command in commands],
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, "-V", "--version", message="stacktool %(version)s")
@click.pass_context
def main(ctx: click.Context) -> None:
    """Stacked code review on GitHub: one pull request for each commit.

    New here? `stacktool demo` shows it at work and needs no account.
    """
    if ctx.invoked_subcommand is None:
        click.echo(ctx.get_help())


_accept_debug(main)
