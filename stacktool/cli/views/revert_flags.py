"""The flags that `revert`, `reland` and `backport` share."""

from collections.abc import Callable
from typing import TypeVar

import click
from click.core import ParameterSource

from stacktool.cli.invocation import Invocation
from stacktool.errors import UsageError

Command = TypeVar("Command", bound=Callable[..., object])


def editing_options(command: Command) -> Command:
    about = "Put it in the working tree to adjust, conflicts and all."
    for option in (
        click.option("--abort", is_flag=True, help="Give up after --edit."),
        click.option("--continue", "finish", is_flag=True, help="Commit it after --edit."),
        click.option("--edit", is_flag=True, help=about),
    ):
        command = option(command)
    return command


def check_apart(one: str, has_one: bool, other: str, has_other: bool, hint: str) -> None:
    if has_one and has_other:
        raise UsageError(f"{one} and {other} do not go together.", hint)


def resume(
    invocation: Invocation, command: str, *, abort: bool, dry_run: bool, as_json: bool
) -> None:
    """`--continue` or `--abort`. All else was settled when the edit began."""
    name, flag = ("abort", "--abort") if abort else ("finish", "--continue")
    context = click.get_current_context()
    for parameter in context.command.params:
        is_given = context.get_parameter_source(parameter.name or "") is ParameterSource.COMMANDLINE
        is_stray = is_given and parameter.name not in (name, "dry_run", "as_json", "debug")
        spelling = parameter.opts[-1] if parameter.opts[-1].startswith("-") else "a TARGET"
        check_apart(flag, True, spelling, is_stray, f"Run `stacktool {command} {flag}`.")
    from stacktool.cli.views.revert import show_outcome
    from stacktool.revert import editing

    outcome = (editing.abort if abort else editing.finish)(
        invocation.context, command, dry_run=dry_run
    )
    show_outcome(invocation.terminal, outcome, as_json=as_json, dry_run=dry_run)
