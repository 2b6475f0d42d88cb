"""The `stacktool` command, and the one place where failures become messages and exit codes."""

import errno
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any, NoReturn, cast

import click

from stacktool import __version__
from stacktool.cli.contents import SECTIONS
from stacktool.cli.invocation import Invocation
from stacktool.cli.process import INTERRUPTED, is_interruption
from stacktool.errors import StacktoolError, UsageError

# Their speed counts, so they are logged only when they fail or run with --debug.
_QUICK_COMMANDS = ("show", "revisions")
_OS_HINTS: Mapping[int | None, str] = {
    errno.ENOSPC: "Free some disk space",
    errno.EDQUOT: "Free some disk space",
    errno.EACCES: "Check the file's owner and permissions",
    errno.EPERM: "Check the file's owner and permissions",
    errno.EROFS: "Use a clone on a writable disk",
    errno.ENOENT: "Check that the path exists",
}


class _InterruptedError(StacktoolError):
    kind = "interrupted"
    exit_code = INTERRUPTED


class _InternalError(StacktoolError):
    kind = "internal"
    exit_code = 70


class _Commands(Mapping[str, click.Command]):
    """Loads a command's module only when that command is asked for."""

    def __init__(self, names: Iterable[str]) -> None:
        self._loaded: dict[str, click.Command | None] = dict.fromkeys(names)

    def __getitem__(self, name: str) -> click.Command:
        if (command := self._loaded[name]) is None:
            module = name.replace("-", "_")
            command = getattr(import_module(f"stacktool.cli.commands.{module}"), module)
            _accept_debug(command)
            self._loaded[name] = command
        return command

    def __iter__(self) -> Iterator[str]:
        return iter(self._loaded)

    def __len__(self) -> int:
        return len(self._loaded)


class _Stacktool(click.Group):
    def main(self, args: Sequence[str] | None = None, *rest: Any, **extra: Any) -> NoReturn:
        words = list(sys.argv[1:] if args is None else args)
        flags = words[: words.index("--")] if "--" in words else words
        invocation = extra.pop("obj", None) or Invocation()
        extra |= {"standalone_mode": False, "obj": invocation}
        code: int | None
        failure = None
        try:
            code = super().main(words, *rest, **extra)
            sys.stdout.flush()
        except BrokenPipeError:
            code = 141
        except Exception as caught:
            invocation.terminal.stop()
            if "--debug" in flags:
                _show_traceback(invocation, caught)
            error = _explain(invocation, caught)
            failure, code = caught, _report(invocation, error, "--json" in flags)
        finally:
            invocation.close()
        _log_run(invocation, words, code or 0, failure)
        sys.exit(code or 0)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        with _bare_broken_pipe():
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _bare_broken_pipe():
            return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, summaries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(f"{name:11}", words) for name, words in summaries.items()])


@contextmanager
def _bare_broken_pipe() -> Iterator[None]:
    """click turns an error with EPIPE in it into exit code 1, which would mean a failed check."""
    try:
        yield
    except BrokenPipeError:
        raise BrokenPipeError from None


def _show_traceback(invocation: Invocation, caught: Exception) -> None:
    import traceback

    text = _without_secrets(invocation, "".join(traceback.format_exception(caught)))
    for line in text.splitlines():
        invocation.terminal.relay(line)


def _without_secrets(invocation: Invocation, text: str) -> str:
    """For what a library says: that can quote a header, a proxy's URL or a line of settings."""
    from stacktool.cli.run_record import known_secrets
    from stacktool.model.secrets import scrubber

    return scrubber(known_secrets(invocation))(text)


def _explain(invocation: Invocation, caught: Exception) -> StacktoolError:
    if isinstance(caught, click.Abort) or is_interruption(caught):
        return _InterruptedError("Interrupted.", "Run the same command again to continue.")
    match caught:
        case StacktoolError():
            return caught
        case click.ClickException():
            context = getattr(caught, "ctx", None)
            command = context.command_path if context else "stacktool"
            return UsageError(caught.format_message(), f"See `{command} --help`.")
        case OSError():
            place = caught.filename2 or caught.filename
            words = f"{place}: {caught.strerror}." if place else f"{caught.strerror or caught}."
            hint = _OS_HINTS.get(caught.errno, "Fix this system error")
            return UsageError(words, f"{hint}, then run the same command again.")
    return _InternalError(
        _without_secrets(invocation, f"stacktool has a bug: {type(caught).__name__}: {caught}"),
        "Report it with what `stacktool rage --latest` prints, or see its traceback with --debug.",
    )


def _report(invocation: Invocation, error: StacktoolError, as_json: bool) -> int:
    terminal = invocation.terminal
    if as_json:
        fields = {"kind": error.kind, "message": error.message, "hint": error.hint}
        with suppress(OSError):  # The output may be the very thing that failed.
            terminal.show_json({"error": fields, **error.more_json})
    terminal.say("error", "red", error.message)
    if error.hint:
        terminal.say(" hint", None, error.hint)
    return error.exit_code


def _log_run(
    invocation: Invocation, words: Sequence[str], exit_code: int, error: Exception | None
) -> None:
    """For `rage`. A run that needed no clone is logged only if it failed."""
    command = next((word for word in words if not word.startswith("-")), None)
    is_quick = command in _QUICK_COMMANDS and "--debug" not in words
    if command != "rage" and (error or (invocation.has_opened_clone and not is_quick)):
        from stacktool.cli.run_record import record

        record(invocation, main, words, exit_code, error)


def _accept_debug(command: click.Command) -> None:
    about = "Show a traceback on failure."
    command.params.append(click.Option(["--debug"], is_flag=True, expose_value=False, help=about))
    for subcommand in getattr(command, "commands", {}).values():
        _accept_debug(subcommand)


@click.group(
    "stacktool",
    cls=_Stacktool,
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
main.commands = cast(Any, _Commands(name for names in SECTIONS.values() for name in names))
